"""What the rules of every task share: events, timed quantities, a timeout and one verdict."""

from __future__ import annotations

from abc import ABC, abstractmethod

from tfp_sim.scenes.outcome import Outcome


class Judge(ABC):
    """Follows a task from plain samples, so that its rules can be tested without a simulation.

    Each keyword names a timed quantity, and gives the events that it runs between.
    """

    def __init__(self, timeout_s: float, **quantities: tuple[str, str]) -> None:
        self._timeout_s = timeout_s
        self._quantities = quantities
        self._events: dict[str, float] = {}
        self._verdict: tuple[bool, str] | None = None
        self._lost = ""

    def outcome(self) -> Outcome:
        success, reason = self._verdict or (False, "")
        measured = {name: self._between_s(*ends) for name, ends in self._quantities.items()}
        done = self._verdict is not None
        events = dict(self._events)
        return Outcome(done, success, reason, events, measured, self._lost, self._quantities)

    def fail(self, reason: str) -> None:
        self._verdict = self._verdict or (False, reason)

    def _succeed(self, reason: str) -> None:
        self._verdict = self._verdict or (True, reason)

    def _between_s(self, first: str, second: str) -> float | None:
        if first not in self._events or second not in self._events:
            return None
        return round(self._events[second] - self._events[first], 9)

    def _require_length(self, quantity: str, bounds_s: tuple[float, float]) -> None:
        """Fail unless a quantity that has just been measured is within its bounds."""
        length_s = self._between_s(*self._quantities[quantity]) or 0.0
        if not bounds_s[0] <= length_s <= bounds_s[1]:
            self.fail(f"the {quantity} was too {'short' if length_s < bounds_s[0] else 'long'}")

    def _check_time(self, time_s: float) -> None:
        if time_s >= self._timeout_s:
            self.fail(f"timed out: {self._unfinished()}")

    @abstractmethod
    def _unfinished(self) -> str:
        """What is still to do."""
