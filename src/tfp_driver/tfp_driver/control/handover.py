"""Where motion starts when the arm changes hands, so that it neither jumps, sinks nor lets go."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from tfp_core.arm import Arm
from tfp_core.errors import TfpError
from tfp_driver.links.base import Hold
from tfp_driver.rig import Rig

_GRIP_NEAR_M = 0.005
_FINGER_M = 0.05  # The length by which the angle of a hinged jaw counts as an opening.


def in_grip_units(arm: Arm, opening_m: float) -> NDArray[np.float64]:
    """A change of opening as each gripper's own change of position, in metres or radians."""
    return np.array(
        [opening_m if u == "m" else opening_m / _FINGER_M for u in arm.units[arm.dof :]]
    )


def start_pose(
    arm: Arm, measured: NDArray[np.float64], hold: Hold, rig: Rig
) -> NDArray[np.float64]:
    """The first command after an enable: the hold that the arm is under, if it has a sound one.

    The measured pose is worse: it has the arm's sag in it, and none of the grip's squeeze.
    """
    start = measured.copy()
    if hold.arm:
        _, sag_rad = arm.widest_gap(hold.arm - measured[: arm.dof])
        if sag_rad <= rig.guards.max_tracking_error_rad:
            start[: arm.dof] = hold.arm
    if hold.grippers:
        start[arm.dof :] = hold.grippers
    joint, outside_rad = arm.widest_gap(arm.limits.clip(start) - start)
    if outside_rad > rig.alignment_rad:
        raise TfpError(
            f"{arm.joint_names[joint]} reads {start[joint]:.3f} {arm.units[joint]}, outside its "
            "limits; move it back by hand, check its zero, or widen the rig's limits"
        )
    return start


class GripPickup:
    """Keeps each commanded grip until the operator's own comes near it or crosses it."""

    def __init__(self, arm: Arm, held: NDArray[np.float64], asked: NDArray[np.float64]) -> None:
        self._held = held
        self._sides = np.sign(asked - held)
        self._near = in_grip_units(arm, _GRIP_NEAR_M)
        self._waiting = np.ones(len(held), np.bool_)

    @property
    def waiting(self) -> bool:
        return bool(self._waiting.any())

    def targets(self, asked: NDArray[np.float64]) -> NDArray[np.float64]:
        self._waiting &= self._sides * (asked - self._held) > self._near
        return np.where(self._waiting, self._held, asked)
