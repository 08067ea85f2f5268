"""The guards that the driver, simulated evaluation and the Gymnasium environments share."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tfp_core.arm.arm import MAX_STEP_RAD, Arm
from tfp_core.arm.workspace import Enclosure, Workspace
from tfp_core.motion import ChunkRefused, Follower, Limits

MAX_START_GAP_RAD = 0.2
MAX_TRACKING_ERROR_RAD = 0.25
TRACKING_GRACE_S = 0.1


class ArmFollower(Follower):
    """Keeps the tools in `workspace`, if any. A goal outside is met at the nearest place inside.

    An arm with a prismatic joint needs `max_step=max_steps(arm)`.
    """

    def __init__(
        self,
        limits: Limits,
        workspace: Workspace | None,
        position: ArrayLike,
        now_ns: int,
        max_step: ArrayLike = MAX_STEP_RAD,
        brakes_alone: bool = False,
        **timing_s: float,
    ) -> None:
        super().__init__(
            limits,
            position,
            now_ns,
            clearance=None,
            deflect=None,
            max_step=max_step,
            brakes_alone=brakes_alone,
            **timing_s,
        )
        self._workspace = workspace
        self._enclosure: Enclosure | None = None
        self.confine(True)

    def confine(self, confined: bool) -> None:
        """Switch the workspace's guard on or off."""
        if not confined or self._workspace is None:
            self._enclosure = None
            self.clearance = None
            self.deflect = None
        elif self._enclosure is None:
            self._enclosure = Enclosure(self._workspace, self.position)
            self.clearance = self._enclosure.clearance
            self.deflect = self._enclosure.deflect

    def step(self, now_ns: int) -> NDArray[np.float64]:
        command = super().step(now_ns)
        if self._enclosure is not None:
            self._enclosure.close_in(command)
        return command


def max_steps(arm: Arm) -> NDArray[np.float64]:
    """How far (J,) each joint may move between two commands."""
    steps = np.full(len(arm.joint_names), MAX_STEP_RAD)
    steps[: arm.dof] *= arm.scales[: arm.dof]
    return steps


def require_near(arm: Arm, gaps: NDArray[np.float64], max_gap_rad: float) -> None:
    """Refuse a source that starts with an arm joint over `max_gap_rad` from the measured pose."""
    joint, gap_rad = arm.widest_gap(np.maximum(gaps, 0))
    if gap_rad > max_gap_rad:
        unit = arm.units[joint]
        raise ChunkRefused(
            f"its first target has {arm.joint_names[joint]} {gaps[joint]:.2f} {unit} from the "
            f"measured pose, over max_start_gap_rad ({max_gap_rad * arm.scales[joint]:g} {unit}); "
            "start from where the arm is"
        )
