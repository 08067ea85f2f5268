"""The steps of `tfp calibrate`."""

STEPS = ("arm", "cameras", "table", "box", "home", "timing")
