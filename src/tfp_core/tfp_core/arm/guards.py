"""The guards that the driver, simulated evaluation and the Gymnasium environments share."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tfp_core.arm.arm import Arm
from tfp_core.arm.workspace import Enclosure, Workspace
from tfp_core.motion import ChunkRefused, Follower, Limits

MAX_START_GAP_RAD = 0.2
MAX_TRACKING_ERROR_RAD = 0.25
TRACKING_GRACE_S = 0.1
MAX_STEP_RAD = 0.045  # Between two commands, however late the second is.


class ArmFollower(Follower):
    """Keeps the tools in `workspace`, if any. A goal outside is met at the nearest place inside."""

    def __init__(
        self,
        limits: Limits,
        workspace: Workspace | None,
        position: ArrayLike,
        now_ns: int,
        **timing_s: float,
    ) -> None:
        super().__init__(
            limits,
            position,
            now_ns,
            clearance=None,
            deflect=None,
            max_step=MAX_STEP_RAD,
            **timing_s,
        )
        self._workspace = workspace
        self._enclosure: Enclosure | None = None
        self.confine(True)

    def confine(self, confined: bool) -> None:
        """Switch the workspace's guard on or off."""
        if not confined or self._workspace is None:
            self._enclosure = self.clearance = self.deflect = None
        elif self._enclosure is None:
            self._enclosure = Enclosure(self._workspace, self.position)
            self.clearance = self._enclosure.clearance
            self.deflect = self._enclosure.deflect

    def step(self, now_ns: int) -> NDArray[np.float64]:
        command = super().step(now_ns)
        if self._enclosure is not None:
            self._enclosure.close_in(command)
        return command


def require_near(arm: Arm, gaps: NDArray[np.float64], max_gap_rad: float) -> None:
    """Refuse a source that starts with an arm joint over `max_gap_rad` from the measured pose."""
    joint = int(gaps[: arm.dof].argmax())
    if gaps[joint] > max_gap_rad:
        raise ChunkRefused(
            f"its first target has {arm.joint_names[joint]} {gaps[joint]:.2f} rad from the "
            f"measured pose, over max_start_gap_rad ({max_gap_rad:g}); start from where the arm is"
        )
