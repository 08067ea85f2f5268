# The recipe for people's demonstrations. docs/training.md gives the reason for each setting.
training:
  state_noise: 0.1
