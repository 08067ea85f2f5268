# Push a T-shaped block onto its target, learned from the 206 human demonstrations of Diffusion
# Policy (Chi et al., 2023). Positions are in the data's own unit, from 0 to 512.
extends: real_takes
format: 1
name: pusht
instruction: Push the T-shaped block onto the T-shaped target.
max_duration_s: 30

environment:
  id: gym_pusht/PushT-v0
  options: {obs_type: pixels_agent_pos}
  cameras: {image: pixels}
  state: [agent_pos]
  step_s: 0.1
  max_steps: 300
  score: best_reward

robot:
  joints: [motor_0, motor_1]

cameras:
  - {name: image, topic: camera/image/image_raw, size: [96, 96]}

observation:
  query_period_s: 0.8 # eight steps of each chunk, as in the published recipe

model:
  backbone:
    conv_channels: [32, 32, 64]
    objective: flow # keeps the ways around the block apart

training:
  steps: 8000
  loss: squared # the flow objective needs it
  episodes_per_step: 18
  queries_per_episode: 16
  cadence_s: [0.5, 1.0]
  state_noise: 0.02
  colour_jitter: 0 # the light never changes
  validation_fraction: 0.05
  save_every: 500
  weights_dtype: float16
