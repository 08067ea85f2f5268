# Our best recipe, which is that of the task configs, and trains on mixed cadence. Its TFP runs are
# the shipped checkpoints, of which `interception` was then fine-tuned (docs/results.md). The two
# best rivals of the `timing` study get the same recipe.
format: 1
name: best
first_scene: 100000
evaluation: {stop_when_lost: true}

tasks:
  button_press: {demonstrations: 200}
  delayed_passage: {demonstrations: 200}
  interception: {demonstrations: 360, trials: 54}

methods:
  tfp: {label: TFP}
  s4d_dt: {label: S4D+Δt, overrides: [model.memory.kind=s4d_dt]}
  gru_dt: {label: GRU+Δt, overrides: [model.memory.kind=gru_dt]}
