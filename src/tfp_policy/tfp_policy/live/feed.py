"""The newest observation, handed from the receiving thread to the inference thread."""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Protocol

from tfp_core.config import TaskConfig
from tfp_core.sensing.align import Aligned, Aligner
from tfp_core.sensing.stamps import to_s

# How long a frame waits for a partner that its stream's rhythm says is on its way.
_PARTNER_WAIT_S = 0.02


class Pairing(Protocol):
    """Another way to pair messages, used in place of the aligner's own rule."""

    def add(self, topic: str, stamp_ns: int, data: bytes) -> None: ...

    def newest(self, not_before_ns: int) -> Aligned[bytes] | None: ...


MakePairing = Callable[[Sequence[str], float], Pairing]


class Feed:
    """Holds serialised messages until one set is wanted. Frames that nobody takes cost nothing."""

    def __init__(self, config: TaskConfig, make_pairing: MakePairing | None = None) -> None:
        self._topics, self._max_skew_s = config.observation_topics, config.observation.max_skew_s
        self._aligner: Aligner[bytes] = Aligner(self._topics, self._max_skew_s)
        self._pairing = make_pairing(self._topics, self._max_skew_s) if make_pairing else None
        self._changed = threading.Condition()
        self._awaited_ns: int | None = None
        self._closed = False
        self.received: Counter[str] = Counter()

    def add(self, topic: str, stamp_ns: int, data: bytes, now_ns: int) -> None:
        self.received[topic] += 1
        with self._changed:
            if not self._aligner.add(topic, stamp_ns, data, now_ns):
                return
            if self._pairing is not None:
                self._pairing.add(topic, stamp_ns, data)
            # Waking the other thread for every joint message would cost more than a query.
            frame_ns = self._aligner.last_stamp_ns(self._aligner.reference) or 0
            if self._awaited_ns is not None and frame_ns >= self._awaited_ns:
                self._changed.notify()

    def newest(self, not_before_ns: int = 0) -> Aligned[bytes] | None:
        with self._changed:
            return (self._pairing or self._aligner).newest(not_before_ns)

    def take(self, not_before_ns: int) -> Aligned[bytes] | None:
        """Wait for an observation from `not_before_ns` on. None once the feed is closed."""

        def settled() -> bool:
            found = self.newest(not_before_ns)
            return self._closed or found is None or not self._aligner.in_flight(found.stamp_ns)

        with self._changed:
            self._awaited_ns = not_before_ns
            found = None
            while found is None and not self._closed:
                self._changed.wait_for(lambda: self._closed or self.newest(not_before_ns))
                self._changed.wait_for(settled, _PARTNER_WAIT_S)
                found = self.newest(not_before_ns)
            self._awaited_ns = None
            return None if self._closed else found

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()

    def rejected(self) -> dict[str, Counter[str]]:
        with self._changed:
            return self._aligner.rejected()

    def explain_no_pairs(self, now_ns: int) -> list[str]:
        """Why streams that all arrive give no observation."""
        if now_ns == 0:
            return ["/clock: has not arrived. Publish it, or set use_sim_time to false."]
        with self._changed:
            last = {topic: self._aligner.last_stamp_ns(topic) for topic in self._topics}
        reasons = [
            f"{topic}: stamps refused ({', '.join(f'{n} {why}' for why, n in causes.items())}). "
            "Check its clock, and use_sim_time."
            for topic, causes in self.rejected().items()
        ]
        reference, *others = self._topics
        if (frame_ns := last[reference]) is None:
            return reasons
        for topic in others:
            offset_s = to_s((last[topic] or frame_ns) - frame_ns)
            if abs(offset_s) > self._max_skew_s:
                reasons.append(
                    f"{topic}: never pairs with {reference}, being stamped {abs(offset_s):.2f} s "
                    f"{'later' if offset_s > 0 else 'earlier'} (observation.max_skew_s is "
                    f"{self._max_skew_s:g}). Put both on one clock."
                )
        return reasons or [
            (
                f"{reference}: its last frame, stamped {to_s(now_ns - frame_ns):.2f} s before this "
                "node's clock, is not usable. Check its clock, and use_sim_time."
            )
        ]
