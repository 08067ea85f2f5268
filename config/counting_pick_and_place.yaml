# A real-arm task of the paper. It has no simulator scene or checkpoint: record it, then train.
# Edit the instruction and the times to suit your bench.
extends: tea_steeping
name: counting_pick_and_place
instruction: Pick the object up and put it down three times.
scene: counting_pick_and_place
max_duration_s: 60
holds_s: []

training:
  steps: 20000
  weights_dtype: float32
