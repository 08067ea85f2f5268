# Tea steeping from a few takes by an unsteady operator. docs/few-takes.md gives the reasons.
extends: tea_steeping

cameras:
  - {name: wrist, topic: camera/wrist/image_raw, size: [96, 72]}

model:
  lookahead_s: [2.0, 2.5, 3.0, 3.5]
  relative_actions: true
  ensemble_s: 0.5
  countdown: true
  backbone:
    conv_channels: [16, 32]
    pooling: keypoints
    standardise: true
    points_per_token: 20
    solver_steps: 1
    noise_levels: solver
    temperature: 0
  memory:
    channels: 32

training:
  steps: 800
  hesitations: {}
  openings: {share: 0.6, length_s: 2.2}
  episodes_per_step: 8
  queries_per_episode: 16
  image_shift: 0
  colour_jitter: 0.3
  memory_noise: 1.0
  optimiser: soap
  learning_rate: 0.003
  warmup_steps: 30
  action_lag_s: 0.1 # that of the arm in `tfp collect --sloppy`
  validation_fraction: 0
