format: 1
name: sample
first_scene: 5
overrides: [training.steps=10]
evaluation: {schedules: [10hz, jitter], stop_when_lost: true}
tasks:
  button_press: {config: button_press, demonstrations: 4, trials: 2, overrides: []}
methods:
  tfp: {label: TFP, seeds: [0, 1], tasks: [button_press], overrides: [model.memory.kind=tfp]}
interventions:
  everything:
    {method: tfp, seeds: [1], tasks: [button_press], schedules: [5hz], clock_scale: 2,
     fixed_dt_s: 0.1, clear_memory: true, forget_at: pressed+1}
