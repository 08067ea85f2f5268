"""Tells a caller that has stalled from one that steps slowly."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from statistics import median

import numpy as np
from numpy.typing import ArrayLike

from tfp_core.motion.limits import Limits
from tfp_core.sensing.stamps import to_ns, to_s

NEVER_A_STALL_S = 0.015
_NEVER_A_STALL_NS = to_ns(NEVER_A_STALL_S)
_JITTER_NS = 45_000_000
_ALWAYS_A_STALL_NS = 150_000_000
_INTERVALS_KEPT = 15


class Cadence:
    """Judges the interval between two commands: by `max_step` if given, or by those before it."""

    def __init__(self, limits: Limits, max_step: ArrayLike | None) -> None:
        self._limits = limits
        self._max_step = None if max_step is None else np.asarray(max_step, np.float64)
        self._intervals_ns: deque[int] = deque(maxlen=_INTERVALS_KEPT)

    def is_stall(self, interval_ns: int, velocity: Sequence[float]) -> bool:
        """Take the next interval, and the command's `velocity` at its start."""
        self._intervals_ns.append(interval_ns)
        if not _NEVER_A_STALL_NS < interval_ns <= _ALWAYS_A_STALL_NS:
            return interval_ns > _ALWAYS_A_STALL_NS
        if self._max_step is None:
            return interval_ns > max(_JITTER_NS, 2 * median(self._intervals_ns))
        dt_s = to_s(interval_ns)
        speeds = np.abs(velocity) + self._limits.acceleration * dt_s / 2
        return bool((np.minimum(speeds, self._limits.velocity) * dt_s > self._max_step).any())
