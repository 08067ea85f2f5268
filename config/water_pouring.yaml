# A real-arm task of the paper. It has no simulator scene or checkpoint: record it, then train.
# Edit the instruction and the times to suit your set-up.
extends: tea_steeping
name: water_pouring
instruction: Pour the water, then put the vessel back.
scene: null
max_duration_s: 45
holds_s: []

training:
  steps: 20000
  weights_dtype: float32
