"""How the A1 may be commanded."""

from __future__ import annotations

import numpy as np

from tfp_core.motion import Limits
from tfp_sim.a1.description import ARM_JOINTS, GRIPPER_STROKE_M, JOINT_NAMES


def motion_limits() -> Limits:
    """Position, speed and acceleration limits for table-top work, in `JOINT_NAMES` order.

    The motors' own top speeds, 7 to 25 rad/s, would protect nothing.
    """
    return Limits(
        joint_names=JOINT_NAMES,
        lower=np.array([*(joint.lower for joint in ARM_JOINTS), 0.0]),
        upper=np.array([*(joint.upper for joint in ARM_JOINTS), GRIPPER_STROKE_M]),
        velocity=np.array([1.5, 1.5, 1.5, 2.0, 2.0, 2.0, 0.15]),
        acceleration=np.array([8.0, 8.0, 8.0, 12.0, 12.0, 12.0, 1.5]),
    )
