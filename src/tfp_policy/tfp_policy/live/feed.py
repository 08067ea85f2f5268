"""The newest observation, handed from the receiving thread to the inference thread."""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, Protocol

from tfp_core.config import TaskConfig
from tfp_core.sensing.align import Aligned, Aligner
from tfp_core.sensing.stamps import cdr_stamp_ns, to_s
from tfp_policy.live.joint_sources import JointSources

# How long a frame waits for a partner that its stream's rhythm says is on its way.
_PARTNER_WAIT_S = 0.02


class Pairing(Protocol):
    """Another way to pair messages, used in place of the aligner's own rule."""

    def add(self, topic: str, stamp_ns: int, data: Any) -> None: ...

    def newest(self, not_before_ns: int) -> Aligned[Any] | None: ...


MakePairing = Callable[[Sequence[str], float], Pairing]


class Feed:
    """Holds messages until one set is wanted. Frames stay serialised, so spare ones cost nothing.

    A set has a frame by each camera's topic, and `Positions` by each stream of joints.
    """

    def __init__(self, config: TaskConfig, make_pairing: MakePairing | None = None) -> None:
        self._streams = config.observation_topics
        self._max_skew_s = config.observation.max_skew_s
        self._cameras = tuple(camera.topic for camera in config.cameras)
        self._joints = JointSources(config)
        self._has_joints = False
        self._aligner: Aligner[Any] = Aligner(self._streams, self._max_skew_s)
        self._make_pairing = make_pairing
        self._pairing = make_pairing(self._streams, self._max_skew_s) if make_pairing else None
        self._changed = threading.Condition()
        self._awaited_ns: int | None = None
        self._closed = False
        self.received: Counter[str] = Counter()

    def _choose_joint_streams(self) -> None:
        chosen = self._joints.choose(self._aligner.last_stamp_ns)
        self._has_joints = chosen is not None
        if chosen is not None and {*self._cameras, *chosen} != set(self._streams):
            self._streams = (*self._cameras, *chosen)
            self._aligner.pair_with(self._streams[1:])
            if self._make_pairing is not None:
                self._pairing = self._make_pairing(self._streams, self._max_skew_s)

    def add(self, topic: str, stamp_ns: int, message: Any, now_ns: int) -> None:
        """Offer a camera's serialised frame, or a decoded `JointState`."""
        self.received[topic] += 1
        with self._changed:
            found = (
                (topic, message) if topic in self._cameras else self._joints.sort(topic, message)
            )
            if found is None:
                return
            stream, content = found
            admitted = self._aligner.add(stream, stamp_ns, content, now_ns)
            if topic not in self._cameras:
                self._choose_joint_streams()
            if not admitted:
                return
            if self._pairing is not None and stream in self._streams:
                self._pairing.add(stream, stamp_ns, content)
            # Waking the other thread for every joint message would cost more than a query.
            frame_ns = self._aligner.last_stamp_ns(self._aligner.reference) or 0
            if self._awaited_ns is not None and frame_ns >= self._awaited_ns:
                self._changed.notify()

    def newest(self, not_before_ns: int = 0) -> Aligned[Any] | None:
        with self._changed:
            pairing = self._pairing or self._aligner
            return pairing.newest(not_before_ns) if self._has_joints else None

    def header_stamps_ns(self, source: Aligned[Any]) -> dict[str, int]:
        """By topic, the stamp in the header of the newest message that `source` has from it."""
        stamps_ns = {topic: cdr_stamp_ns(source.messages[topic]) for topic in self._cameras}
        for stream, stamp_ns in source.stamps_ns.items():
            if (topic := self._joints.topics.get(stream)) is not None:
                stamps_ns[topic] = max(stamp_ns, stamps_ns.get(topic, 0))
        return stamps_ns

    def take(self, not_before_ns: int) -> Aligned[Any] | None:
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
            if not self._has_joints:
                return [self._joints.explain_lack()]
            last = {stream: self._aligner.last_stamp_ns(stream) for stream in self._streams}
        reasons = [
            f"{topic}: stamps refused ({', '.join(f'{n} {why}' for why, n in causes.items())}). "
            "Check its clock, and use_sim_time."
            for topic, causes in self.rejected().items()
        ]
        reference, *others = last
        if (frame_ns := last[reference]) is None:
            return reasons
        for topic in others:
            offset_s = to_s((last[topic] or frame_ns) - frame_ns)
            if abs(offset_s) > self._max_skew_s:
                reasons.append(
                    f"{topic}: never pairs with {reference}, being stamped {abs(offset_s):.2f} s "
                    f"{'later' if offset_s > 0 else 'earlier'} (observation.max_skew_s is "
                    f"{self._max_skew_s:g}). Check that it still comes, and put both on one clock."
                )
        return reasons or [
            (
                f"{reference}: its last frame, stamped {to_s(now_ns - frame_ns):.2f} s before this "
                "node's clock, is not usable. Check its clock, and use_sim_time."
            )
        ]
