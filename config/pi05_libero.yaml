# LIBERO's four suites with the full-size pi0.5, on bags from `tfp import-libero`.
format: 1
name: libero
max_duration_s: 26

robot:
  # The state is the hand's pose and two fingers. An action is LIBERO's seven values under the
  # first seven names (a step of the pose, and -1 to open or 1 to close), and then a zero.
  joints: [x, y, z, rx, ry, rz, gripper, second_finger]

cameras:
  - {name: agentview, topic: camera/agentview/image_raw, size: [224, 224]}
  - {name: wrist, topic: camera/wrist/image_raw, size: [224, 224]}

observation:
  query_period_s: 0.25 # five of the simulator's steps

model:
  horizon: 10
  action_period_s: 0.05
  lockstep: true
  backbone:
    kind: pi05
    base: lerobot/pi05_base
    tokenizer: google/paligemma-3b-pt-224
    freeze_vision_language: false
    prompt: instruction # as in openpi's own LIBERO recipe
    state_token: false
    language_in_memory: false
  memory: {kind: tfp, channels: 256, time_constants: bounded}

# The paper gives the scheme of segments but none of these numbers, which have not been tuned.
training:
  segment_length: 6
  queries_per_episode: 6
  cadence_s: null
  learning_rate: 5.0e-5
  ema_decay: 0.999
  steps: 60000
  episodes_per_step: 16
  warmup_steps: 2000
  precision: bf16
  validation_fraction: 0.02
  state_noise: 0
  image_shift: 6
  save_every: 2000
  # These make it fit 80 GB cards, and leave the result alone.
  episodes_per_pass: 2
  shard: true
  activation_checkpointing: true
