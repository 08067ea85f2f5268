"""The rig file: one description of a bench."""

from tfp_driver.rig.file import load_rig, rig_for, save_rig
from tfp_driver.rig.sections import Box, Guards, Rig

__all__ = ["Box", "Guards", "Rig", "load_rig", "rig_for", "save_rig"]
