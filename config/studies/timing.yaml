# The paper's controlled timing study (section 4.1 and appendices D.1 to D.5), with training at
# 10 Hz only. docs/results.md has the findings, and the choices where the paper is silent.
format: 1
name: timing
first_scene: 0
evaluation: {stop_when_lost: true}

overrides:
  - training.cadence_s=null
  - model.memory.time_constants=softplus
  - training.steps=1200
  - training.episodes_per_step=4
  - training.queries_per_episode=16
  - training.optimiser=adamw
  - training.learning_rate=0.002
  - training.action_lag_s=0
  - training.save_every=200

tasks:
  button_press:
    demonstrations: 200
    overrides: [training.loss=squared, training.state_noise=0.1]
  delayed_passage:
    demonstrations: 200
    overrides: [training.loss=squared, training.state_noise=0.1]
  interception:
    demonstrations: 360
    trials: 54 # nine for each velocity
    overrides:
      - training.steps=16000
      - training.save_every=1000
      - training.loss=absolute
      - training.state_noise=0.3
      - model.backbone.conv_channels=[16, 32, 64]

methods:
  tfp: {label: TFP, seeds: [0, 1, 2]}
  gru_dt: {label: GRU+Δt, seeds: [0, 1, 2], overrides: [model.memory.kind=gru_dt]}
  s4d_dt: {label: S4D+Δt, seeds: [0, 1, 2], overrides: [model.memory.kind=s4d_dt]}
  ltc_dt: {label: LTC+Δt, overrides: [model.memory.kind=ltc_dt, training.compile=true]}
  gru: {label: GRU, overrides: [model.memory.kind=gru]}
  s4d: {label: S4D, overrides: [model.memory.kind=s4d]}
  history: {label: Short history, overrides: [model.memory.kind=history]}
  reactive: {label: Reactive, overrides: [model.memory.kind=none]}

  learned_gate:
    label: Learned Δt gate
    tasks: &timed [button_press, delayed_passage]
    overrides: [model.memory.ablation=learned_gate]
  static_tau:
    label: Static τ
    tasks: *timed
    overrides: [model.memory.ablation=static_tau]

  # These run only when named, as in: tfp study timing --method scalar_tau
  candidate_without_history:
    label: Candidate without history
    seeds: []
    tasks: *timed
    overrides: [model.memory.ablation=candidate_without_history]
  tau_from_observation:
    label: τ from observation
    seeds: []
    tasks: *timed
    overrides: [model.memory.ablation=tau_from_observation]
  tau_from_memory:
    label: τ from memory
    seeds: []
    tasks: *timed
    overrides: [model.memory.ablation=tau_from_memory]
  scalar_tau:
    label: Shared scalar τ
    seeds: []
    tasks: *timed
    overrides: [model.memory.ablation=scalar_tau]
  rational_retention:
    label: Rational retention
    seeds: []
    tasks: *timed
    overrides: [model.memory.ablation=rational_retention]
  no_conditioning:
    label: No memory conditioning
    seeds: []
    tasks: *timed
    overrides: [model.memory.ablation=no_conditioning]
  reset_each_observation:
    label: Reset at each observation
    seeds: []
    tasks: *timed
    overrides: [model.memory.ablation=reset_each_observation]

interventions:
  half_clock: {method: tfp, schedules: [jitter], clock_scale: 0.5}
  double_clock: {method: tfp, schedules: [jitter], clock_scale: 2}
  fixed_interval: {method: tfp, schedules: [5hz], fixed_dt_s: 0.1}
  clear_at_every_query: {method: tfp, schedules: [10hz], clear_memory: true, stop_when_lost: true}
  forget_mid_press: {method: tfp, schedules: [10hz], tasks: [button_press], forget_at: pressed+1.5}
  forget_after_cue: {method: tfp, schedules: [10hz], tasks: [delayed_passage], forget_at: cue+2}
  forget_target: {method: tfp, schedules: [10hz], tasks: [interception], forget_at: vanished}
