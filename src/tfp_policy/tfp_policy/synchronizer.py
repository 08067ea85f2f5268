"""Pairing by message_filters' ApproximateTimeSynchronizer."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from std_msgs.msg import Header

from tfp_core.errors import TfpError
from tfp_core.sensing.align import Aligned
from tfp_core.sensing.stamps import stamp_ns
from tfp_ros.convert import to_header

_QUEUE_SIZE = 30


@dataclass(frozen=True)
class _Stamped:
    """The synchroniser reads only the header, so the rest stays serialised."""

    header: Header
    data: Any


class ApproximateTimePairing:
    """Takes the nearest messages in time, which may be a little after the reference frame."""

    def __init__(self, topics: Sequence[str], max_skew_s: float) -> None:
        try:
            import message_filters
        except ImportError as error:
            raise TfpError(
                "synchronizer:=message_filters needs the message_filters package. Install "
                "ros-$ROS_DISTRO-message-filters, or use synchronizer:=aligner."
            ) from error
        self._inputs = {topic: message_filters.SimpleFilter() for topic in topics}
        self._newest: Aligned[Any] | None = None
        self._synchronizer = message_filters.ApproximateTimeSynchronizer(
            list(self._inputs.values()), _QUEUE_SIZE, max_skew_s
        )
        self._synchronizer.registerCallback(self._paired)

    def _paired(self, *messages: _Stamped) -> None:
        by_topic = dict(zip(self._inputs, messages, strict=True))
        stamps_ns = {topic: stamp_ns(message.header.stamp) for topic, message in by_topic.items()}
        frame_ns = stamp_ns(messages[0].header.stamp)
        if self._newest is None or frame_ns > self._newest.stamp_ns:
            self._newest = Aligned(frame_ns, stamps_ns, {t: m.data for t, m in by_topic.items()})

    def add(self, topic: str, stamp_ns: int, data: Any) -> None:
        self._inputs[topic].signalMessage(_Stamped(to_header(stamp_ns), data))

    def newest(self, not_before_ns: int) -> Aligned[Any] | None:
        return self._newest if self._newest and self._newest.stamp_ns >= not_before_ns else None
