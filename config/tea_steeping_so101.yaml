# Tea steeping on a simulated SO-101, with the same cup, infuser and rule as on the A1.
extends: tea_steeping
name: tea_steeping_so101
scene: tea_steeping_so101

robot:
  joints: [shoulder_pan, shoulder_lift, elbow_flex, wrist_flex, wrist_roll, gripper]

training:
  action_lag_s: 0.03 # the servos trail their commands by this much
