# The recipe for people's demonstrations. docs/training.md gives the reason for each setting.
model:
  relative_actions: true
  backbone:
    crop: 0.875
    points_per_token: 16
    solver_steps: 6
    temperature: 0.5
  memory:
    channels: 32

training:
  steps: 2000
  loss: absolute
  optimiser: soap
  learning_rate: 0.003
  memory_noise: 0.2
  memory_dropout: 0.3
  image_shift: 0
