# pi0.5's own classes at a size that trains on a laptop, from scratch and with nothing downloaded.
# It is for trying the whole path before renting a GPU.
extends: pi05_tea_steeping

cameras:
  - {name: static, topic: camera/static/image_raw, size: [48, 36]}
  - {name: wrist, topic: camera/wrist/image_raw, size: [48, 36]}

model:
  backbone:
    base: null
    tokenizer: bytes
    prompt: instruction # the shortest, since every byte is a token here
    frozen_dtype: float32
    pooling_grid: 4
    feature_width: 32
    solver_steps: 4
    sizes:
      image_size: 48
      patch: 12
      vision_width: 32
      vision_feedforward: 64
      vision_layers: 1
      vision_heads: 2
      vocabulary: 259
      language_width: 32
      language_feedforward: 64
      expert_width: 48
      expert_feedforward: 96
      layers: 2
      heads: 2
      head_width: 16
      action_width: 8

training:
  steps: 2000
  episodes_per_step: 4
  queries_per_episode: 16
  learning_rate: 3.0e-3
  warmup_steps: 50
  ema_decay: 0.99
  precision: fp32
  image_shift: 0
  colour_jitter: 0
  save_every: 250
