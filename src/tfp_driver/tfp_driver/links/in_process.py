"""A vendor link whose `Bridge` runs inside the driver."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from a1_driver.links.vendor import MM_PER_M, VendorLink
from a1_driver.relay.bridge import Bridge, Report
from a1_driver.relay.gate import GateSettings
from tfp_core.sensing.stamps import NS_PER_S
from tfp_driver.links.base import Now
from tfp_driver.rig import Rig


class InProcessLink(VendorLink):
    """Whoever makes it passes the vendor's messages to `bridge`."""

    name = "ros2"

    def __init__(self, rig: Rig, publish: Callable[[str, dict[str, Any]], None]) -> None:
        super().__init__(rig)
        # A driver that stalls for as long as its feedback may has lost the arm just the same.
        lease_s = 2 * rig.guards.feedback_timeout_s
        self.bridge = Bridge(GateSettings(**rig.tracker.model_dump()), lease_s, publish)

    def _fetch(self, now: Now) -> Report:
        return self.bridge.report(now.steady_ns / NS_PER_S)

    def send(self, position: NDArray[np.float64], grant: int, now: Now) -> None:
        now_s, stroke_mm = now.steady_ns / NS_PER_S, float(position[6]) * MM_PER_M
        self.bridge.gate.command(position[:6].tolist(), stroke_mm, grant, now_s)
        self.bridge.tick(now_s)

    def close(self) -> None:
        """The topics close with their node."""
