# Steep for as long as each episode is asked to: --goal hold_s=7.5, or goal:=hold_s=7.5.
format: 1
name: timed_steeping
instruction: Steep the tea for the requested time.
scene: tea_steeping
max_duration_s: 40
goals:
  hold_s: [2, 30]
holds_s: [hold_s]
hold_tolerance_s: 0.5

robot:
  joints: [arm_joint1, arm_joint2, arm_joint3, arm_joint4, arm_joint5, arm_joint6, gripper]

cameras:
  - {name: static, topic: camera/static/image_raw, size: [96, 72]}
  - {name: wrist, topic: camera/wrist/image_raw, size: [96, 72]}

model:
  countdown: true
  backbone:
    points_per_token: 8
    noise_levels: solver
    temperature: 0

training:
  waits: {}
  steps: 1500
  optimiser: soap
  loss: absolute
  warmup_steps: 50
  save_every: 300
  validation_fraction: 0.05
  action_lag_s: 0.03
  weights_dtype: float16
