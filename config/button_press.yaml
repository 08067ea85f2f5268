# Timed Button Press, of the paper's timing study: one press of 3.0 to 3.5 s, then retract.
format: 1
name: button_press
instruction: Hold the button down for three and a quarter seconds, then lift the arm.
scene: button_press
max_duration_s: 12
holds_s: [3.25]
hold_tolerance_s: 0.25

robot:
  joints: [arm_joint1, arm_joint2, arm_joint3, arm_joint4, arm_joint5, arm_joint6, gripper]

cameras:
  - {name: static, topic: camera/static/image_raw, size: [48, 36]}

model:
  backbone:
    points_per_token: 8
    noise_levels: solver
    temperature: 0

training:
  steps: 1200
  queries_per_episode: 16
  save_every: 200
  action_lag_s: 0.03
  # The one camera never moves, and the scene draws its own colours.
  image_shift: 0
  colour_jitter: 0
  weights_dtype: float16
