# The shipped checkpoints of the two tasks with a grasp. Their task configs are sized for a real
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

methods:
  tfp: {label: TFP}
