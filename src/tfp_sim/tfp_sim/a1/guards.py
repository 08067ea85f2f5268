"""The guards' settings in simulation, for the driver, evaluation and Gymnasium alike."""

from __future__ import annotations

from numpy.typing import ArrayLike

from tfp_core.arm import ArmFollower, Workspace
from tfp_core.arm.guards import MAX_TRACKING_ERROR_RAD, TRACKING_GRACE_S
from tfp_core.motion.tracking import TrackingMonitor
from tfp_sim.a1.arm import A1, motion_limits
from tfp_sim.a1.description import ARM_JOINT_NAMES
from tfp_sim.physics import ACTUATION_DELAY_S

SIMULATED_LOWER_M = (-0.3, -0.7, 0.0)
SIMULATED_UPPER_M = (0.85, 0.7, 0.9)
SIMULATED_CHUNK_TIMEOUT_S = 5.0


def simulated_follower(position: ArrayLike, now_ns: int) -> ArmFollower:
    """The follower that the driver has with `robot:=sim`."""
    return ArmFollower(
        motion_limits(),
        Workspace(A1, SIMULATED_LOWER_M, SIMULATED_UPPER_M),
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
