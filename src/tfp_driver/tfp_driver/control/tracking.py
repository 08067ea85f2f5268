"""Notices an arm that does not follow its commands."""

from __future__ import annotations

from tfp_core.motion import tracking
from tfp_driver.rig import Guards
from tfp_sim.a1 import ARM_JOINT_NAMES


class TrackingMonitor(tracking.TrackingMonitor):
    """Judges the six arm joints by a rig's guards."""

    def __init__(self, guards: Guards) -> None:
        super().__init__(
            ARM_JOINT_NAMES,
            guards.max_tracking_error_rad,
            guards.tracking_grace_s,
            guards.actuation_delay_s,
        )
