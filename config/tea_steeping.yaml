# Lower the infuser into the cup and lift it out three seconds later.
format: 1
name: tea_steeping
instruction: Steep the tea for three seconds.
scene: tea_steeping
max_duration_s: 15
holds_s: [3.0]
hold_tolerance_s: 0.5

robot:
  joints: [arm_joint1, arm_joint2, arm_joint3, arm_joint4, arm_joint5, arm_joint6, gripper]

cameras:
  - {name: static, topic: camera/static/image_raw, size: [96, 72]}
  - {name: wrist, topic: camera/wrist/image_raw, size: [96, 72]}

training:
  weights_dtype: float16
