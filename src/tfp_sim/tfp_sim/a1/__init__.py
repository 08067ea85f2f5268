"""The one description of the Galaxea A1 with a G1 gripper, and what is derived from it."""

from tfp_sim.a1.arm import A1, motion_limits
from tfp_sim.a1.description import (
    ARM_JOINT_NAMES,
    BASE_FRAME,
    FLANGE_FRAME,
    GRIPPER_STROKE_M,
    HOME,
    JOINT_NAMES,
    TOOL_FRAME,
)
from tfp_sim.a1.kinematics import Kinematics, tool_position
from tfp_sim.a1.model import arm_model, mjcf
from tfp_sim.a1.urdf_export import urdf
from tfp_sim.physics import ACTUATION_DELAY_S

__all__ = [
    "A1",
    "ACTUATION_DELAY_S",
    "ARM_JOINT_NAMES",
    "BASE_FRAME",
    "FLANGE_FRAME",
    "GRIPPER_STROKE_M",
    "HOME",
    "JOINT_NAMES",
    "TOOL_FRAME",
    "Kinematics",
    "arm_model",
    "mjcf",
    "motion_limits",
    "tool_position",
    "urdf",
]
