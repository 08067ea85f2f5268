"""Watching streams as they arrive, so that a bad take is known while it can still be redone."""

from __future__ import annotations

from collections import deque
from statistics import median

from tfp_core.config import TaskConfig
from tfp_core.sensing.stamps import FUTURE_TOLERANCE_NS, capture_ns, cdr_stamp_ns, to_ns, to_s
from tfp_ros.arrival import Arrival
from tfp_ros.stream_report import StreamReport

_WINDOW = 60
_STAMP_END = 12
_FROZEN_FRAMES = 5
# A gap is over in an instant; its warning stays long enough to be read.
_SHOWN_FOR_S = 3.0
_REAL_SILENCE_S = 0.5
# A simulator on a busy machine pauses without harm, since its clock pauses with it.
_SIMULATED_SILENCE_S = 2.0


class _Stream:
    def __init__(self, is_camera: bool, stamp_offset_s: float) -> None:
        self.is_camera = is_camera
        self.stamp_offset_s = stamp_offset_s
        self.is_steady = True  # stamped, and sent whether or not anything changes
        self.heard_s: float | None = None
        self.stamp_ns = 0
        self.intervals_ns: deque[int] = deque(maxlen=_WINDOW)
        self.delays_ns: deque[int] = deque(maxlen=_WINDOW)
        self.picture = memoryview(b"")
        self.same_pictures = 0
        self.lost = 0
        self.incidents: dict[str, tuple[float, str]] = {}


class Health:
    """Rates, ages and warnings for a task's streams. `now_s` is always the steady clock."""

    def __init__(self, config: TaskConfig, simulated: bool) -> None:
        cameras = {camera.topic: camera.stamp_offset_s for camera in config.cameras}
        commands = config.robot.action_topics if config.robot.action_source == "commands" else ()
        self.topics = tuple(dict.fromkeys((*config.observation_topics, *commands)))
        self._streams = {
            topic: _Stream(topic in cameras, cameras.get(topic, 0.0)) for topic in self.topics
        }
        self._observed = config.observation_topics
        self._max_skew_ns = to_ns(config.observation.max_skew_s)
        self._simulated = simulated
        self._silence_s = _SIMULATED_SILENCE_S if simulated else _REAL_SILENCE_S

    def set_steady(self, topic: str, is_steady: bool) -> None:
        """Commands that are not steady may pause and need no stamps."""
        if topic in self._streams:
            self._streams[topic].is_steady = is_steady

    def add(self, arrival: Arrival, now_s: float) -> None:
        """Note a message of any topic."""
        stream = self._streams.get(arrival.topic)
        if stream is None:
            return
        stream.heard_s = now_s
        if arrival.lost_before:
            stream.lost += arrival.lost_before
            stream.incidents["lost"] = now_s, f"{arrival.lost_before} lost in transport"
        if not stream.is_steady:
            if 0 < stream.stamp_ns < arrival.log_ns:
                stream.intervals_ns.append(arrival.log_ns - stream.stamp_ns)
            stream.stamp_ns = arrival.log_ns
            return
        stamp_ns = capture_ns(cdr_stamp_ns(arrival.data), stream.stamp_offset_s)
        if stamp_ns <= 0:
            if arrival.log_ns > 0:
                stream.incidents["stamp"] = now_s, "a message has no stamp"
            return
        if stream.stamp_ns:
            self._add_interval(stream, stamp_ns - stream.stamp_ns, now_s)
        stream.stamp_ns = stamp_ns
        stream.delays_ns.append(arrival.log_ns - stamp_ns)
        # A real sensor's noise never repeats. A rendered picture of a still scene does.
        if stream.is_camera and not self._simulated:
            same = len(stream.picture) > 0 and arrival.data.endswith(stream.picture)
            stream.same_pictures = stream.same_pictures + 1 if same else 0
            stream.picture = memoryview(arrival.data)[_STAMP_END:]

    def _add_interval(self, stream: _Stream, interval_ns: int, now_s: float) -> None:
        if interval_ns <= 0:
            cause = "repeats" if interval_ns == 0 else f"went back {to_s(-interval_ns):.2f} s"
            stream.incidents["stamp"] = now_s, f"a stamp {cause}"
            return
        usual = stream.intervals_ns
        if interval_ns > self._max_skew_ns and usual and interval_ns > 2 * median(usual):
            stream.incidents["gap"] = now_s, f"gap of {to_s(interval_ns):.2f} s"
        usual.append(interval_ns)

    def silent(self, now_s: float) -> list[str]:
        """The observation topics that are not arriving."""
        return [t for t in self._observed if self._is_silent(self._streams[t], now_s)]

    def _is_silent(self, stream: _Stream, now_s: float) -> bool:
        return stream.heard_s is None or now_s - stream.heard_s > self._silence_s

    def forget_incidents(self) -> None:
        """Start a take with a clean sheet."""
        for stream in self._streams.values():
            stream.incidents.clear()
            stream.lost = 0

    def report(self, now_s: float) -> list[StreamReport]:
        """Every stream's state, the reference camera first."""
        reports = []
        for topic, stream in self._streams.items():
            flowing = stream.intervals_ns and not self._is_silent(stream, now_s)
            rate_hz = len(stream.intervals_ns) / to_s(sum(stream.intervals_ns)) if flowing else 0.0
            age_s = None if stream.heard_s is None else now_s - stream.heard_s
            warnings = self._warnings(topic, stream, now_s)
            reports.append(StreamReport(topic, rate_hz, age_s, stream.lost, warnings))
        return reports

    def _warnings(self, topic: str, stream: _Stream, now_s: float) -> dict[str, str]:
        if stream.heard_s is None:
            return {"silent": "nothing has arrived"}
        if stream.is_steady and self._is_silent(stream, now_s):
            return {"silent": f"silent for {now_s - stream.heard_s:.1f} s"}
        warnings = {
            kind: text
            for kind, (when_s, text) in stream.incidents.items()
            if now_s - when_s < _SHOWN_FOR_S
        }
        if stream.same_pictures >= _FROZEN_FRAMES:
            warnings["frozen"] = f"frozen picture: {stream.same_pictures + 1} identical frames"
        reference = self._observed[0]
        behind_ns = self._streams[reference].stamp_ns - stream.stamp_ns
        if topic in self._observed and stream.stamp_ns and behind_ns > self._max_skew_ns:
            warnings["skew"] = f"skew of {to_s(behind_ns):.2f} s behind {reference}"
        if stream.delays_ns and not self._simulated:
            delay_ns = int(median(stream.delays_ns))
            if not -FUTURE_TOLERANCE_NS <= delay_ns <= self._max_skew_ns:
                side = "behind" if delay_ns > 0 else "ahead of"
                warnings["offset"] = (
                    f"clock offset: stamps are {to_s(abs(delay_ns)):.2f} s {side} this host's clock"
                )
        return warnings
