"""The guards that the driver, simulated evaluation and the Gymnasium environments share."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tfp_core.motion import ChunkRefused, Follower, Limits
from tfp_core.motion.tracking import TrackingMonitor
from tfp_sim.a1.description import ARM_JOINT_NAMES
from tfp_sim.a1.limits import motion_limits
from tfp_sim.a1.model import ACTUATION_DELAY_S
from tfp_sim.a1.workspace import Enclosure, Workspace

MAX_START_GAP_RAD = 0.2
MAX_TRACKING_ERROR_RAD = 0.25
TRACKING_GRACE_S = 0.1
MAX_STEP_RAD = 0.045  # Between two commands, however late the second is.

SIMULATED_LOWER_M = (-0.3, -0.7, 0.0)
SIMULATED_UPPER_M = (0.85, 0.7, 0.9)
SIMULATED_CHUNK_TIMEOUT_S = 5.0


class ArmFollower(Follower):
    """Keeps the A1's tool in `workspace`. A goal outside is met at the nearest place inside."""

    def __init__(
        self,
        limits: Limits,
        workspace: Workspace,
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
        if not confined:
            self._enclosure = self.clearance = self.deflect = None
        elif self._enclosure is None:
            self._enclosure = Enclosure(self._workspace, self.position)
            self.clearance, self.deflect = self._enclosure.clearance, self._enclosure.deflect

    def step(self, now_ns: int) -> NDArray[np.float64]:
        command = super().step(now_ns)
        if self._enclosure is not None:
            self._enclosure.close_in(command)
        return command


def require_near(gaps: NDArray[np.float64], max_gap_rad: float) -> None:
    """Refuse a source that starts with an arm joint over `max_gap_rad` from the measured pose."""
    joint = int(gaps[:6].argmax())
    if gaps[joint] > max_gap_rad:
        raise ChunkRefused(
            f"its first target has {ARM_JOINT_NAMES[joint]} {gaps[joint]:.2f} rad from the "
            f"measured pose, over max_start_gap_rad ({max_gap_rad:g}); start from where the arm is"
        )


def simulated_follower(position: ArrayLike, now_ns: int) -> ArmFollower:
    """The follower that the driver has with `robot:=sim`."""
    return ArmFollower(
        motion_limits(),
        Workspace(SIMULATED_LOWER_M, SIMULATED_UPPER_M),
        position,
        now_ns,
        actuation_delay_s=ACTUATION_DELAY_S,
        chunk_timeout_s=SIMULATED_CHUNK_TIMEOUT_S,
    )


def simulated_tracking() -> TrackingMonitor:
    """The tracking monitor that the driver has with `robot:=sim`."""
    return TrackingMonitor(
        ARM_JOINT_NAMES, MAX_TRACKING_ERROR_RAD, TRACKING_GRACE_S, ACTUATION_DELAY_S
    )
