"""The rig file: one description of a bench."""

from a1_driver.rig.file import load_rig, rig_for, save_rig
from a1_driver.rig.sections import Box, Guards, Rig

__all__ = ["Box", "Guards", "Rig", "load_rig", "rig_for", "save_rig"]
