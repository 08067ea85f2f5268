"""What the console keeps of the graph's messages. It needs no ROS."""

from __future__ import annotations

from collections import deque
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tfp_core.sensing.stamps import to_s
from tfp_ros.stream_report import StreamReport

_RATE_WINDOW = 30
_SILENCE_S = 1.0


class SceneVerdict(NamedTuple):
    """The simulator's judgement of the current scene."""

    done: bool
    success: bool
    text: str
    events_ns: Mapping[str, int] = {}
    spans: Sequence[Sequence[str]] = ()  # the two events that each timed quantity runs between
    lost: str = ""  # why it can no longer succeed, although it runs on
    reset_ns: int = 0
    goal: Mapping[str, float] = {}

    def hold_marks_ns(self) -> list[int]:
        """When each timed quantity began and ended, as far as they have."""
        marks_ns = []
        for name in (name for span in self.spans for name in span):
            if name not in self.events_ns:
                break
            marks_ns.append(self.events_ns[name])
        return marks_ns


class Query(NamedTuple):
    """The policy's last query."""

    dt_s: float
    latency_s: float
    inference_s: float
    write_gains: Sequence[float]


class Plan(NamedTuple):
    """The policy's last chunk: each joint's positions, which end after `horizon_s`."""

    horizon_s: float
    positions: Mapping[str, Sequence[float]]


class StreamMeter:
    """One stream's rate, from its stamps, and its age on the steady clock."""

    def __init__(self, topic: str) -> None:
        self._topic = topic
        self._stamps_ns: deque[int] = deque(maxlen=_RATE_WINDOW)
        self._heard_s: float | None = None

    def add(self, stamp_ns: int, now_s: float) -> None:
        self._stamps_ns.append(stamp_ns)
        self._heard_s = now_s

    def report(self, now_s: float) -> StreamReport:
        if self._heard_s is None:
            return StreamReport(self._topic, 0.0, None, 0, {"silent": "nothing has arrived"})
        age_s = now_s - self._heard_s
        if age_s > _SILENCE_S:
            return StreamReport(self._topic, 0.0, age_s, 0, {"silent": f"silent for {age_s:.0f} s"})
        span_s = to_s(self._stamps_ns[-1] - self._stamps_ns[0])
        rate_hz = (len(self._stamps_ns) - 1) / span_s if span_s > 0 else 0.0
        return StreamReport(self._topic, rate_hz, age_s, 0, {})
