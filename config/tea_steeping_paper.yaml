# Tea steeping with the paper's Diffusion Policy and protocol (appendices A.2 and D.1).
# docs/training.md lists the differences from the tuned recipe, and what the paper leaves open.
extends: tea_steeping

model:
  backbone:
    conv_channels: [16, 32, 64]
    patch: null
    pooling: grid
    width: 128
    blocks: 3
    heads: 4
    feedforward: 512
    points_per_token: 1
    objective: noise
    solver_steps: 10
  memory:
    channels: 128
    time_constants: softplus

training:
  steps: 50000
  learning_rate: 3e-4
  queries_per_episode: 4
  cadence_s: null
  state_noise: 0
  image_shift: 0
  colour_jitter: 0
