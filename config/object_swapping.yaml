# A task of the paper, sized for a real arm: edit the instruction and times to suit yours.
# The shipped checkpoint is for the simulator, and comes from `tfp study manipulation`.
extends: tea_steeping
name: object_swapping
instruction: Swap the two objects.
scene: object_swapping
max_duration_s: 60
holds_s: []

training:
  steps: 20000
  weights_dtype: float32
