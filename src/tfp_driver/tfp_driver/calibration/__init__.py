"""The steps of `tfp calibrate`."""

STEPS = ("arm", "cameras", "table", "box", "home", "timing")
# These run only when they are named, and the rig does not list them as done.
OPTIONAL_STEPS = ("park", "exposure", "load", "power-off")
