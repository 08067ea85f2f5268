# Interception, of the paper's timing study: land on a target that has vanished, at its velocity.
extends: button_press
name: interception
instruction: Land on the moving target after it disappears.
scene: interception
max_duration_s: 6
holds_s: []

cameras:
  - {name: static, topic: camera/static/image_raw, size: [64, 48]}
