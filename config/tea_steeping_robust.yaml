# Tea steeping for a bench that changes. docs/robustness.md gives the reason for each setting.
extends: tea_steeping

model:
  lookahead_s: [2.0, 2.5, 3.0, 3.5]
  backbone:
    standardise: true
    points_per_token: 10
    noise_levels: solver
    temperature: 0

training:
  steps: 3000
  augmentation: {}
  openings: {}
  episodes_per_step: 12
  queries_per_episode: 16
  image_shift: 0
  state_noise: 0.25
  optimiser: soap
  learning_rate: 0.003
  action_lag_s: 0.03 # the servos trail their commands by this much
  validation_fraction: 0.03
  save_every: 500
