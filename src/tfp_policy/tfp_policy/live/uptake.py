"""What the driver made of one episode's chunks, going by its status."""

from __future__ import annotations

from typing import Any

from tfp_core.sensing.stamps import stamp_ns, to_s
from tfp_policy.live.watch import Ending

# Longer than the default limits on silence, whose endings name their cause more exactly.
_IGNORED_LIMIT_S = 6.0
# One late chunk is bridged by the one before it, and the newest may not be reported yet.
_LOST_IN_A_ROW = 3


class Uptake:
    """Counts from `before`, the last `ArmStatus` before the episode, if there was one."""

    def __init__(self, episode_id: str, before: Any | None) -> None:
        self.accepted = self.refused = 0
        self.refusal = ""
        self.taken_over = False  # an operator has the arm, and may hand it back
        self._id = episode_id
        self._last = before
        self._heard = self._was_enabled = False
        self._refused_in_a_row = 0
        self._ignored_since_ns: int | None = None

    def _count(self, status: Any) -> None:
        last = self._last
        self._last = status
        self._heard = True
        accepted = status.chunks_accepted - (last.chunks_accepted if last else 0)
        refused = max(0, status.chunks_refused - (last or status).chunks_refused)
        self.refused += refused
        self._refused_in_a_row += refused
        if accepted > 0 and status.episode_id == self._id:
            self.accepted += accepted
            self._refused_in_a_row = 0
            self._ignored_since_ns = None
        values = {pair.key: pair.value for pair in status.values}
        self.taken_over = values.get("control") == "operator" and status.episode_id == self._id
        stated = values.get("last_refusal")
        self.refusal = (stated if self.refused else "") or status.reason or "it gives no reason"

    def hear(self, status: Any, queries: int) -> Ending | None:
        """Take an `ArmStatus`. The episode ends if the arm is no longer its own to command."""
        self._count(status)
        if status.state == status.FAULT or (self._was_enabled and not status.enabled):
            return Ending("driver_stopped", f"Driver {status.state}: {status.reason}")
        if self.taken_over:
            self._ignored_since_ns = None
            self._refused_in_a_row = 0
            return None
        if status.source in ("teleop", "home"):
            return Ending("driver_stopped", f"The arm was taken over by {status.source}.")
        if self.accepted and status.source == "policy" and status.episode_id != self._id:
            detail = f"The arm was taken over by episode '{status.episode_id}'."
            return Ending("driver_stopped", detail)
        if status.enabled:
            now_ns = stamp_ns(status.header.stamp)
            self._was_enabled = True
            self._ignored_since_ns = self._ignored_since_ns or now_ns
            if to_s(now_ns - self._ignored_since_ns) > _IGNORED_LIMIT_S:
                why = self.refusal if queries else "No query has finished."
                detail = f"The driver took no chunk for {_IGNORED_LIMIT_S:g} s: {why}"
                return Ending("driver_stopped", detail)
        return None

    def shortfall(self, queries: int) -> Ending | None:
        """Why an episode that ran for its whole time has not succeeded, if the driver is why."""
        if self._heard and not self.accepted and (self.refused or queries >= _LOST_IN_A_ROW):
            detail = f"The driver took none of the {queries} chunks: {self.refusal}"
            return Ending("driver_stopped", detail)
        if self._refused_in_a_row >= _LOST_IN_A_ROW:
            detail = f"The driver refused the last {self._refused_in_a_row} chunks: {self.refusal}"
            return Ending("driver_stopped", detail)
        return None
