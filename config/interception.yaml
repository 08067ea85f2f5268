# Interception, of the paper's timing study: land on a target that has vanished, at its velocity.
extends: button_press
name: interception
instruction: Land on the moving target after it disappears.
scene: interception
max_duration_s: 6
holds_s: []

cameras:
  - {name: static, topic: camera/static/image_raw, size: [64, 48]}

model:
  backbone:
    conv_channels: [16, 32] # a finer last map, to place the target within a pixel

training:
  steps: 2400
  episodes_per_step: 8
  queries_per_episode: 10
  loss: absolute
  optimiser: soap
  learning_rate: 0.003
  # A demonstrator's joints give the target's speed away. The policy must read it from pixels.
  state_noise: 0.3
