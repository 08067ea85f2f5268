# The task config of the scene `dwell`. TFP finds it by that name, beside the scene's module.
name: dwell
instruction: Hold the pen over the mark for two seconds, then lift it.
scene: dwell
scene_options: {mark_radius_m: 0.04}
max_duration_s: 10
holds_s: [2.0]
hold_tolerance_s: 0.4

robot:
  joints: [pan, lift, elbow, flex, roll]

cameras:
  - {name: static, topic: camera/static/image_raw, size: [48, 36]}

model:
  memory: {kind: stopwatch, range_s: 8}

training:
  steps: 1000
  # The one camera never moves, so shifted pictures would only blur where the mark is.
  image_shift: 0
