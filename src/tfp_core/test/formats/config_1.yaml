format: 1
name: dip
instruction: Dip it.
holds_s: [3.0]
robot:
  joints: [lift, grip]
cameras:
  - name: static
    topic: camera/static/image_raw
    crop: [0.1, 0, 0.9, 1]
    size: [32, 24]
training:
  steps: 200
  learning_rate: 0.0001
