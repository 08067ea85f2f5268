"""The A1 as an `Arm`, with limits for table-top work."""

from __future__ import annotations

import numpy as np

from tfp_core.arm import Arm, Gripper, Tool, Urdf
from tfp_core.motion import Limits
from tfp_sim.a1.description import (
    ARM_JOINTS,
    FLANGE_FRAME,
    GRIPPER_STROKE_M,
    HOME,
    JOINT_NAMES,
    TOOL_OFFSET_M,
)
from tfp_sim.a1.urdf_export import urdf


def motion_limits() -> Limits:
    """Position, speed and acceleration limits, in `JOINT_NAMES` order.

    The motors' own top speeds, 7 to 25 rad/s, would protect nothing.
    """
    return Limits(
        joint_names=JOINT_NAMES,
        lower=np.array([*(joint.lower for joint in ARM_JOINTS), 0.0]),
        upper=np.array([*(joint.upper for joint in ARM_JOINTS), GRIPPER_STROKE_M]),
        velocity=np.array([1.5, 1.5, 1.5, 2.0, 2.0, 2.0, 0.15]),
        acceleration=np.array([8.0, 8.0, 8.0, 12.0, 12.0, 12.0, 1.5]),
    )


A1 = Arm(
    urdf=Urdf(urdf(), "The A1's URDF"),
    limits=motion_limits(),
    tools=(Tool(FLANGE_FRAME, offset_m=(0.0, 0.0, TOOL_OFFSET_M)),),
    grippers=(Gripper("gripper", closed=0.0, open=GRIPPER_STROKE_M),),
    home=HOME,
)
