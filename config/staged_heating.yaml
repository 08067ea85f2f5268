# A task of the paper, sized for a real arm: edit the instruction and times to suit yours.
# The shipped checkpoint is for the simulator, and comes from `tfp study manipulation`.
extends: tea_steeping
name: staged_heating
instruction: Switch the heater on, put the food on it after three seconds, and switch it off after three more.
scene: staged_heating
max_duration_s: 30
holds_s: [3.0, 3.0]  # heater on to food contact; contact to heater off

training:
  steps: 20000
  weights_dtype: float32
