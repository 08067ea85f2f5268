"""Keeps simulated time to a share of real time, and measures the share that it gets."""

from __future__ import annotations

# Making up for more than this would run the arm faster than the policy could follow.
_MAX_DEBT_S = 0.05


class Pacer:
    """Schedules steps of `step_s` simulated seconds. Its times are steady seconds."""

    def __init__(self, step_s: float, speed: float, now_s: float) -> None:
        self._step_s = step_s
        self._speed = speed
        self.restart(now_s)

    def restart(self, now_s: float) -> None:
        """Schedule and measure from now."""
        self.due_s = self._began_s = self._last_s = now_s
        self._steps = 0

    def note_step(self, now_s: float) -> None:
        self._steps += 1
        self._last_s = now_s
        self.due_s = max(self.due_s + self._step_s / self._speed, now_s - _MAX_DEBT_S)

    @property
    def real_time_factor(self) -> float:
        """Simulated seconds per real second since the restart; NaN before the second step."""
        elapsed_s = self._last_s - self._began_s
        if self._steps < 2 or elapsed_s <= 0:
            return float("nan")
        return (self._steps - 1) * self._step_s / elapsed_s
