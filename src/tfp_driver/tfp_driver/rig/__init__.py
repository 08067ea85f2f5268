"""The rig file: one description of an arm, its link, its cameras and its surroundings."""

from tfp_driver.rig.file import load_arm_of, load_rig, save_rig
from tfp_driver.rig.rig import Rig
from tfp_driver.rig.sections import Box, Guards
from tfp_driver.rig.selection import rig_for

__all__ = ["Box", "Guards", "Rig", "load_arm_of", "load_rig", "rig_for", "save_rig"]
