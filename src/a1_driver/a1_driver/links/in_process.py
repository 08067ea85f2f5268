"""A vendor link whose `Bridge` runs inside the driver."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from a1_driver.links.vendor import MM_PER_M, VendorLink
from a1_driver.relay.bridge import Bridge, Report
from a1_driver.relay.gate import GateSettings
from a1_driver.rig import A1Rig
from tfp_core.sensing.stamps import NS_PER_S
from tfp_driver.links.base import Command, Now


class InProcessLink(VendorLink):
    """Whoever makes it passes the vendor's messages to `bridge`."""

    name = "ros2"

    def __init__(self, rig: A1Rig, publish: Callable[[str, dict[str, Any]], None]) -> None:
        super().__init__(rig)
        # A driver that stalls for as long as its feedback may has lost the arm just the same.
        lease_s = 2 * rig.guards.feedback_timeout_s
        self.bridge = Bridge(GateSettings(**rig.tracker.model_dump()), lease_s, publish)

    def _fetch(self, now: Now) -> Report:
        return self.bridge.report(now.steady_ns / NS_PER_S)

    def send(self, command: Command, now: Now) -> None:
        now_s = now.steady_ns / NS_PER_S
        *target, opening_m = command.position.tolist()
        self.bridge.gate.command(target, opening_m * MM_PER_M, command.grant, now_s)
        self.bridge.tick(now_s)

    def close(self) -> None:
        """The topics close with their node."""
