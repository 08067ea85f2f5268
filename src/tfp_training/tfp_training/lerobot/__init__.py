"""LeRobot data sets to takes and back, without LeRobot itself. Needs the `lerobot` extra."""

from tfp_core.errors import import_extra

for _module in ("pyarrow", "av"):
    import_extra(_module, "lerobot")
