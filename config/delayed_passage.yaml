# Delayed Passage, of the paper's timing study: cross 6 to 9 s after the lamp lights.
extends: button_press
name: delayed_passage
instruction: Go through the window seven and a half seconds after the lamp lights.
scene: delayed_passage
max_duration_s: 22
holds_s: [7.5]
hold_tolerance_s: 1.5

model:
  # The crossing is far beyond the cue's chunk. These points let the cue itself be supervised.
  lookahead_s: [2, 3, 4, 5, 6, 7, 8, 9]
  backbone:
    points_per_token: 12
