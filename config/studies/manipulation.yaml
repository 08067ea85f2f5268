# The shipped checkpoints of the four tasks with a grasp. Their task configs are sized for a real
# bench, so the changes that make them train in minutes on a CPU are here.
format: 1
name: manipulation
first_scene: 100000

overrides:
  - cameras.0.size=[64, 48]
  - cameras.1.size=[48, 36]
  - model.backbone.points_per_token=8
  - model.backbone.noise_levels=solver
  - model.backbone.temperature=0
  - training.loss=absolute
  - training.queries_per_episode=24
  - training.image_shift=0
  - training.colour_jitter=0
  - training.save_every=500
  - training.weights_dtype=float16
  - training.steps=1500

tasks:
  staged_heating: {demonstrations: 120, trials: 25, overrides: [training.steps=2500]}
  counting_pick_and_place: {demonstrations: 80, trials: 25}
  # These two time out sooner than their configs do, which makes a stalled trial cheap.
  object_swapping:
    demonstrations: 80
    trials: 25
    overrides:
      - max_duration_s=22
      # These make it hard to know a take by its look, and to tell its stage by that.
      - training.colour_jitter=0.2
      - training.image_shift=1
      - training.memory_noise=0.1
      - training.steps=1100
      - training.optimiser=soap
      - training.learning_rate=0.003
      - training.action_lag_s=0.03
  water_pouring:
    demonstrations: 60
    trials: 25
    overrides:
      - max_duration_s=18
      - training.steps=700
      - training.optimiser=soap
      - training.learning_rate=0.003
      - training.action_lag_s=0.03

methods:
  tfp: {label: TFP}
  # This runs only when named: tfp study manipulation --method reactive
  reactive:
    label: No memory
    seeds: []
    tasks: [object_swapping, water_pouring]
    overrides: [model.memory.kind=none]
