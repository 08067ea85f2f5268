"""Where motion starts when the arm changes hands, so that it neither jumps, sinks nor lets go."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from tfp_core.errors import TfpError
from tfp_driver.links.base import Hold
from tfp_driver.rig import Rig

_GRIP_NEAR_M = 0.005


def start_pose(measured: NDArray[np.float64], hold: Hold, rig: Rig) -> NDArray[np.float64]:
    """The first command after an enable: the hold that the arm is under, if it has a sound one.

    The measured pose is worse: it has the arm's sag in it, and none of the grip's squeeze.
    """
    start, limits = measured.copy(), rig.motion_limits()
    if hold.arm and np.abs(hold.arm - measured[:6]).max() <= rig.guards.max_tracking_error_rad:
        start[:6] = hold.arm
    if hold.opening_m is not None:
        start[6] = hold.opening_m
    outside = np.abs(limits.clip(start) - start)[:6]
    if outside.max() > rig.tracker.alignment_rad:
        joint = int(outside.argmax())
        raise TfpError(
            f"{limits.joint_names[joint]} reads {start[joint]:.3f} rad, outside its limits; "
            "move it back by hand, check its zero, or widen the rig's limits"
        )
    return start


class GripPickup:
    """Keeps the commanded grip until the operator's own comes near it or crosses it."""

    def __init__(self, held_m: float, asked_m: float) -> None:
        self._held_m, self._side = held_m, np.sign(asked_m - held_m)
        self.waiting = True

    def opening_m(self, asked_m: float) -> float:
        if self._side * (asked_m - self._held_m) <= _GRIP_NEAR_M:
            self.waiting = False
        return self._held_m if self.waiting else asked_m
