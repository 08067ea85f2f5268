# Tea steeping with the full-size pi0.5. As in the paper's timing tasks, the vision-language model
# is frozen, and four queries of each whole episode are supervised, at 10 Hz only.
extends: tea_steeping

cameras:
  - {name: static, topic: camera/static/image_raw, size: [224, 168]}
  - {name: wrist, topic: camera/wrist/image_raw, size: [224, 168]}

model:
  horizon: 16
  action_period_s: 0.1
  backbone:
    kind: pi05
    base: lerobot/pi05_base
    tokenizer: google/paligemma-3b-pt-224
    freeze_vision_language: true
    prompt: base
    state_token: true
    language_in_memory: true
  memory: {kind: tfp, channels: 256, time_constants: bounded}

training:
  queries_per_episode: 4
  cadence_s: null
  # The paper gives none of the rest, and it has not been tuned.
  steps: 20000
  episodes_per_step: 8
  learning_rate: 5.0e-5
  warmup_steps: 1000
  ema_decay: 0.999
  precision: bf16
  weights_dtype: float32
  state_noise: 0.1
  image_shift: 4
  save_every: 1000
