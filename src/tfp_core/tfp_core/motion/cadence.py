"""Tells a caller that has stalled from one that steps slowly."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from statistics import median

from tfp_core.motion.limits import Limits
from tfp_core.sensing.stamps import to_s

_NEVER_A_STALL_NS = 15_000_000
_JITTER_NS = 45_000_000
_ALWAYS_A_STALL_NS = 150_000_000
_INTERVALS_KEPT = 15


class Cadence:
    """Judges the interval between two commands: by `max_step` if given, or by those before it."""

    def __init__(self, limits: Limits, max_step: float | None) -> None:
        self._max_step = max_step
        self._joints = list(
            zip(limits.velocity.tolist(), limits.acceleration.tolist(), strict=True)
        )
        self._intervals_ns: deque[int] = deque(maxlen=_INTERVALS_KEPT)

    def is_stall(self, interval_ns: int, velocity: Sequence[float]) -> bool:
        """Take the next interval, and the command's `velocity` at its start."""
        self._intervals_ns.append(interval_ns)
        if not _NEVER_A_STALL_NS < interval_ns <= _ALWAYS_A_STALL_NS:
            return interval_ns > _ALWAYS_A_STALL_NS
        if self._max_step is None:
            return interval_ns > max(_JITTER_NS, 2 * median(self._intervals_ns))
        dt_s = to_s(interval_ns)
        return any(
            min(abs(speed) + acceleration * dt_s / 2, top_speed) * dt_s > self._max_step
            for speed, (top_speed, acceleration) in zip(velocity, self._joints, strict=True)
        )
