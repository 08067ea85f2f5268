# A task of the paper, sized for a real arm: edit the instruction and times to suit yours.
# The shipped checkpoint is for the simulator, and comes from `tfp study manipulation`.
extends: tea_steeping
name: water_pouring
instruction: Pour the water, then put the vessel back.
scene: water_pouring
max_duration_s: 45
holds_s: []

training:
  steps: 20000
  weights_dtype: float32
