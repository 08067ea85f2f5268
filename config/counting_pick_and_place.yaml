# A task of the paper, sized for a real arm: edit the instruction to suit yours.
# The shipped checkpoint is for the simulator, and comes from `tfp study manipulation`.
extends: tea_steeping
name: counting_pick_and_place
instruction: Pick the object up and put it down three times.
scene: counting_pick_and_place
max_duration_s: 60
holds_s: []

training:
  steps: 20000
  weights_dtype: float32
