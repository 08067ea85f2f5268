"""Notices an arm that does not follow its commands."""

from __future__ import annotations

from collections import deque

import numpy as np
from numpy.typing import NDArray

from a1_driver.rig import Guards
from tfp_core.sensing.stamps import to_ns
from tfp_sim.a1 import ARM_JOINT_NAMES


class TrackingMonitor:
    """Compares the arm with the command of one actuation delay ago.

    The gripper is left out: being blocked by an object is its job.
    """

    def __init__(self, guards: Guards) -> None:
        self.error_rad = 0.0
        self._guards = guards
        self._commands: deque[tuple[int, NDArray[np.float64]]] = deque()
        self._large_since_ns: int | None = None

    def note_command(self, position: NDArray[np.float64], now_ns: int) -> None:
        self._commands.append((now_ns, position))
        due_ns = now_ns - to_ns(self._guards.actuation_delay_s)
        while len(self._commands) > 1 and self._commands[1][0] <= due_ns:
            self._commands.popleft()

    def judge(self, measured: NDArray[np.float64], now_ns: int) -> str:
        """Take new feedback. Returns the fault, or nothing."""
        if not self._commands:
            return ""
        errors = np.abs(self._commands[0][1] - measured)[:6]
        self.error_rad = float(errors.max())
        if self.error_rad <= self._guards.max_tracking_error_rad:
            self._large_since_ns = None
            return ""
        if self._large_since_ns is None:
            self._large_since_ns = now_ns
        if now_ns - self._large_since_ns < to_ns(self._guards.tracking_grace_s):
            return ""
        return (
            f"tracking error: {ARM_JOINT_NAMES[int(errors.argmax())]} is {self.error_rad:.2f} rad "
            "from its command; look for a collision, an overload or a wrong actuation_delay_s"
        )
