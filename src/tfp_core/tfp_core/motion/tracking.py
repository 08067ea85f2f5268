"""Notices an arm that does not follow its commands."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tfp_core.sensing.stamps import to_ns


class TrackingMonitor:
    """Compares the arm with the command of one actuation delay ago.

    Only the leading joints, `joint_names`, are judged. Leave out a gripper: being blocked by an
    object is its job. `scales` gives, for each joint, what a radian counts as in its own unit.
    """

    def __init__(
        self,
        joint_names: Sequence[str],
        max_error_rad: float,
        grace_s: float,
        delay_s: float,
        scales: ArrayLike = 1.0,
    ) -> None:
        self.error_rad = 0.0
        self._joint_names = joint_names
        self._max_error_rad = max_error_rad
        self._grace_ns = to_ns(grace_s)
        self._delay_ns = to_ns(delay_s)
        self._scales = np.resize(np.asarray(scales, np.float64), len(joint_names))
        self._commands: deque[tuple[int, NDArray[np.float64]]] = deque()
        self._large_since_ns: int | None = None

    def note_command(self, position: NDArray[np.float64], now_ns: int) -> None:
        self._commands.append((now_ns, position))
        while len(self._commands) > 1 and self._commands[1][0] <= now_ns - self._delay_ns:
            self._commands.popleft()

    def judge(self, measured: NDArray[np.float64], now_ns: int) -> str:
        """Take new feedback. Returns the fault, or nothing."""
        if not self._commands:
            return ""
        errors = np.abs(self._commands[0][1] - measured)[: len(self._joint_names)]
        joint = int((errors / self._scales).argmax())
        self.error_rad = float(errors[joint] / self._scales[joint])
        if self.error_rad <= self._max_error_rad:
            self._large_since_ns = None
            return ""
        if self._large_since_ns is None:
            self._large_since_ns = now_ns
        if now_ns - self._large_since_ns < self._grace_ns:
            return ""
        unit = "rad" if self._scales[joint] == 1 else "m"
        return (
            f"tracking error: {self._joint_names[joint]} is {errors[joint]:.2f} {unit} from its "
            "command; look for a collision, an overload or a wrong actuation_delay_s"
        )
