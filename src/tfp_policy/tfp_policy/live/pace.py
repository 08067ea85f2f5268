"""Whether queries come at intervals that a checkpoint can keep time with."""

from __future__ import annotations

import math

from tfp_core.checkpoint import CheckpointInfo
from tfp_policy.live.watch import Ending

# Stamps wobble, so an interval is outside the trained range only beyond this factor.
CADENCE_MARGIN = 1.2


class PaceWatch:
    """Ends a timed task after `limit` intervals in a row that are too long. 0 never ends it.

    A policy sees an event up to one interval late. An interval is too long if that could exceed
    the task's tolerance, and training did not teach the policy to allow for it.
    """

    def __init__(self, info: CheckpointInfo, limit: int) -> None:
        self._trained_s = info.cadence_s[1]
        self._tolerance_s = info.config.hold_tolerance_s
        self._longest_s = math.inf
        if limit and info.config.holds_s:
            self._longest_s = max(self._trained_s * CADENCE_MARGIN, self._tolerance_s)
        self._limit = limit
        self._in_a_row = 0

    def check(self, interval_s: float) -> Ending | None:
        """Call with each measured interval."""
        if interval_s <= self._longest_s:
            self._in_a_row = 0
            return None
        self._in_a_row += 1
        if self._in_a_row < self._limit:
            return None
        return Ending(
            "too_slow",
            f"Queries are {interval_s:.2f} s apart, but the checkpoint was trained on up to "
            f"{self._trained_s:.2f} s and the task allows an error of {self._tolerance_s:g} s. "
            "Speed up inference or the cameras, train with a wider training.cadence_s, or go on "
            "regardless with slow_query_limit:=0.",
        )
