"""The guarded driver for any arm, with its rig file, calibration and preflight checks."""
