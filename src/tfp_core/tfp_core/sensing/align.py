"""Pairing streams: a reference frame with each other stream's latest message at or before it."""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter, defaultdict, deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from tfp_core.sensing.stamps import StampGuard, to_ns

T = TypeVar("T")

_HISTORY_NS = 1_000_000_000
_MAX_HISTORY = 2048


def latest_at_or_before(stamps_ns: Sequence[int], stamp_ns: int, max_skew_ns: int) -> int | None:
    """The pairing rule: the index in increasing `stamps_ns` that goes with `stamp_ns`, if any."""
    index = bisect_right(stamps_ns, stamp_ns) - 1
    return index if index >= 0 and stamp_ns - stamps_ns[index] <= max_skew_ns else None


@dataclass(frozen=True)
class Aligned(Generic[T]):
    """One message per topic, still undecoded."""

    stamp_ns: int
    stamps_ns: Mapping[str, int]
    messages: Mapping[str, T]


class Aligner(Generic[T]):
    """Applies the pairing rule to streams as they arrive. The first topic is the reference."""

    def __init__(self, topics: Sequence[str], max_skew_s: float) -> None:
        self.reference, *self._others = topics
        self._max_skew_ns = to_ns(max_skew_s)
        self._guards: dict[str, StampGuard] = defaultdict(StampGuard)
        self._stamps: dict[str, deque[int]] = defaultdict(deque)
        self._messages: dict[str, deque[T]] = defaultdict(deque)

    def pair_with(self, topics: Sequence[str]) -> None:
        """Change which streams a frame needs. The others' messages are still kept."""
        self._others = list(topics)

    def add(self, topic: str, stamp_ns: int, message: T, now_ns: int | None = None) -> bool:
        """Offer a message. Returns False, and counts it, if its stamp is unusable."""
        if not self._guards[topic].admit(stamp_ns, now_ns):
            return False
        stamps, messages = self._stamps[topic], self._messages[topic]
        stamps.append(stamp_ns)
        messages.append(message)
        oldest_ns = stamp_ns - _HISTORY_NS - self._max_skew_ns
        while stamps[0] < oldest_ns or len(stamps) > _MAX_HISTORY:
            stamps.popleft()
            messages.popleft()
        return True

    def newest(self, not_before_ns: int = 0) -> Aligned[T] | None:
        """The newest reference frame, from `not_before_ns` on, that pairs with every stream.

        Frames more than the skew behind the last one are passed over: a stream whose clock is
        behind would pair with them, and the offset would go unnoticed.
        """
        frames = self._stamps[self.reference]
        if frames:
            not_before_ns = max(not_before_ns, frames[-1] - self._max_skew_ns)
        for position in reversed(range(len(frames))):
            stamp_ns = frames[position]
            if stamp_ns < not_before_ns:
                break
            chosen = {self.reference: position}
            for topic in self._others:
                index = latest_at_or_before(self._stamps[topic], stamp_ns, self._max_skew_ns)
                if index is None:
                    break
                chosen[topic] = index
            else:
                return Aligned(
                    stamp_ns,
                    {topic: self._stamps[topic][index] for topic, index in chosen.items()},
                    {topic: self._messages[topic][index] for topic, index in chosen.items()},
                )
        return None

    def in_flight(self, stamp_ns: int) -> list[str]:
        """Streams whose rhythm says that a better partner for `stamp_ns` is still on its way."""
        late = []
        for topic in self._others:
            stamps = self._stamps[topic]
            if len(stamps) > 1 and stamps[-1] < stamp_ns:
                period_ns = (stamps[-1] - stamps[0]) // (len(stamps) - 1)
                if stamps[-1] + 0.75 * period_ns <= stamp_ns:
                    late.append(topic)
        return late

    def last_stamp_ns(self, topic: str) -> int | None:
        """The newest stamp that `topic` had admitted."""
        return self._guards[topic].last_ns

    def rejected(self) -> dict[str, Counter[str]]:
        """Refused stamps by topic and cause, for the topics that have any."""
        return {t: guard.rejected.copy() for t, guard in self._guards.items() if guard.rejected}
