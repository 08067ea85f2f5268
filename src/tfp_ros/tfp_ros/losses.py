"""Counting the messages that a publisher sent and that never arrived."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import pairwise
from statistics import median


class SequenceGaps:
    """Finds holes in one topic's publication sequence numbers.

    Each publisher counts for itself, and rclpy does not say who sent a message. So a number
    continues the run that it follows; failing that, it starts a run if some publisher has none yet.
    """

    def __init__(self, publishers: Callable[[], Iterable[Hashable]]) -> None:
        self._publishers = publishers
        self._known: set[Hashable] = set()
        self._runs: list[int] = []

    def missing_before(self, number: int) -> int:
        """Note a message, and return how many of its publisher's were skipped just before it."""
        if number - 1 in self._runs:
            self._runs[self._runs.index(number - 1)] = number
            return 0
        self._known.update(self._publishers())
        earlier = [last for last in self._runs if last < number]
        if not earlier or len(self._runs) < len(self._known):
            self._runs.append(number)
            return 0
        last = max(earlier)
        self._runs[self._runs.index(last)] = number
        return number - last - 1


def missing_by_rhythm(sent_ns: Sequence[int]) -> list[int]:
    """An estimate of how many messages belong between each sending time and the next."""
    intervals_ns = [later - earlier for earlier, later in pairwise(sent_ns)]
    period_ns = max(median(intervals_ns), 1)
    # Jitter alone can nearly double an interval.
    return [round(gap / period_ns) - 1 if gap > 2.5 * period_ns else 0 for gap in intervals_ns]
