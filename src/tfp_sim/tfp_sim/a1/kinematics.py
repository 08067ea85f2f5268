"""The kinematics of the A1."""

from __future__ import annotations

import threading

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tfp_core import arm
from tfp_sim.a1.arm import A1


class Kinematics(arm.Kinematics):
    """The A1's tool frame in `base_link`. The fingers point along its z."""

    def __init__(self) -> None:
        super().__init__(A1)


_per_thread = threading.local()


def tool_position(joints: ArrayLike) -> NDArray[np.float64]:
    """The tool's position in `base_link`, (..., 3), for joints of shape (..., 6) or (..., 7)."""
    if not hasattr(_per_thread, "kinematics"):
        _per_thread.kinematics = Kinematics()
    poses = np.asarray(joints, np.float64)
    rows = [_per_thread.kinematics.tool_pose(row)[0] for row in poses.reshape(-1, poses.shape[-1])]
    return np.reshape(rows, (*poses.shape[:-1], 3))
