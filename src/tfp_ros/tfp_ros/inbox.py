"""Subscriptions that are emptied in batches instead of waking the executor for each message.

rclpy rebuilds its wait set for every callback, which costs more than recording the message does.
"""

from __future__ import annotations

import time
from bisect import bisect_right
from collections import deque
from collections.abc import Iterable, Mapping
from typing import Any

from rclpy.callback_groups import CallbackGroup
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.serialization import deserialize_message
from rclpy.time import Time
from rosgraph_msgs.msg import Clock

from tfp_core.sensing.stamps import cdr_stamp_ns
from tfp_ros.arrival import Arrival
from tfp_ros.losses import SequenceGaps, missing_by_rhythm
from tfp_ros.streams import explain_silence, publisher_reliability

try:
    from rclpy.event_handler import SubscriptionEventCallbacks, UnsupportedEventTypeError
except ImportError:  # Humble
    from rclpy.qos_event import SubscriptionEventCallbacks, UnsupportedEventTypeError

_CLOCK_DEPTH = 500


def reception_ns(info: Mapping[str, Any], since_ns: int, now_ns: int) -> int:
    """When a message came, on the wall clock, given that it came between these two times.

    Cyclone DDS does not know: it reports 0 on Humble, and later the moment of taking. The time of
    sending then stands in, within the two bounds because the sender's clock may be off.
    """
    if 0 < (received_ns := info.get("received_timestamp") or 0) < now_ns:
        return int(received_ns)
    return int(min(max(info.get("source_timestamp") or now_ns, since_ns), now_ns))


class _Polled(CallbackGroup):
    """Keeps its subscriptions from the executor. `EventsExecutor` would ignore it."""

    def can_execute(self, entity: Any) -> bool:
        return False

    def beginning_execution(self, entity: Any) -> bool:
        return False

    def ending_execution(self, entity: Any) -> None:
        pass


class _Feed:
    """One topic. It is reliable where the publishers are, since best effort loses large images."""

    def __init__(
        self, node: Node, topic: str, message_type: type, qos: QoSProfile, count_losses: bool
    ) -> None:
        self._node = node
        self._topic = topic
        self.message_type = message_type
        self.qos = qos
        self._count_losses = count_losses
        self._group = _Polled()
        self._last_sent_ns = 0
        self._emptied_ns = time.time_ns()
        self._subscribe()

    def _subscribe(self) -> None:
        def create(**events: Any) -> Any:
            return self._node.create_subscription(
                self.message_type,
                self._topic,
                lambda _: None,
                self.qos,
                raw=True,
                callback_group=self._group,
                event_callbacks=SubscriptionEventCallbacks(use_default_callbacks=False, **events),
            )

        self._gaps = SequenceGaps(self._publishers)
        try:
            self._subscription = create(message_lost=lambda _: None)
        except UnsupportedEventTypeError:
            self._subscription = create()

    def _publishers(self) -> list[bytes]:
        found = self._node.get_publishers_info_by_topic(self._subscription.topic_name)
        return [bytes(publisher.endpoint_gid) for publisher in found]

    def follow_publishers(self) -> None:
        offered = publisher_reliability(self._node, self._topic)
        if offered is not None and offered != self.qos.reliability:
            self.close()
            self.qos.reliability = offered
            self._subscribe()

    def close(self) -> None:
        self._node.destroy_subscription(self._subscription)

    def take(self) -> list[tuple[int, bytes, int]]:
        """Waiting messages: the wall clock at reception, the data, and how many went missing."""
        batch: list[tuple[bytes, Any]] = []
        since_ns = self._emptied_ns
        self._emptied_ns = time.time_ns()
        with self._subscription.handle:
            # Bounded, so that a publisher which is faster than this loop cannot hold it for ever.
            while len(batch) < self.qos.depth:
                if (
                    taken := self._subscription.handle.take_message(self.message_type, True)
                ) is None:
                    break
                batch.append(taken)
        infos = [info for _, info in batch]
        lost = self._lost_before(infos) if self._count_losses and batch else [0] * len(batch)
        return [
            (reception_ns(info, since_ns, self._emptied_ns), data, count)
            for (data, info), count in zip(batch, lost, strict=True)
        ]

    def _lost_before(self, infos: list[Any]) -> list[int]:
        numbers = [info.get("publication_sequence_number") for info in infos]
        if all(numbers):
            return [self._gaps.missing_before(number) for number in numbers]
        # Humble and Cyclone DDS give no numbers. The middleware counts what the wire lost, but
        # not what overflowed this subscription's queue, which is estimated when it was full.
        sent_ns = [info["source_timestamp"] for info in infos]
        lost = [0] * len(infos)
        if len(infos) == self.qos.depth:
            lost = missing_by_rhythm([self._last_sent_ns or sent_ns[0], *sent_ns])
        self._last_sent_ns = sent_ns[-1]
        lost[0] += max(self._lost_on_the_wire() - sum(lost), 0)
        return lost

    def _lost_on_the_wire(self) -> int:
        # Read here, because an executor that waits for this event is woken by every unread message.
        for handler in self._subscription.event_handlers:
            handler._ready_to_take_data = True
            if (event := handler.take_data()) is not None:
                return int(event.total_count_change)
        return 0


class Inbox:
    """A node's serialised input. Call `drain` from a steady timer, and `refresh` every second.

    Under `use_sim_time` it also takes over `/clock`: each message is then logged at the simulated
    time of its arrival, however late it is drained.
    """

    def __init__(self, node: Node) -> None:
        self._node = node
        self._feeds: dict[str, _Feed] = {}
        self._clock: _Feed | None = None
        self._ticks: deque[tuple[int, int]] = deque([(0, 0)], maxlen=2 * _CLOCK_DEPTH)
        if node.get_parameter("use_sim_time").value:
            for subscription in list(node.subscriptions):
                if subscription.msg_type is Clock:
                    node.destroy_subscription(subscription)
            qos = QoSProfile(depth=_CLOCK_DEPTH, reliability=ReliabilityPolicy.BEST_EFFORT)
            self._clock = _Feed(node, "/clock", Clock, qos, count_losses=False)

    def add(
        self,
        topic: str,
        message_type: type,
        depth: int,
        *,
        latched: bool = False,
        count_losses: bool = False,
    ) -> None:
        """Subscribe, or do so anew. Up to `depth` messages wait between two drains."""
        if topic in self._feeds:
            self._feeds[topic].close()
        qos = QoSProfile(
            depth=depth,
            reliability=publisher_reliability(self._node, topic) or ReliabilityPolicy.RELIABLE,
            durability=DurabilityPolicy.TRANSIENT_LOCAL if latched else DurabilityPolicy.VOLATILE,
        )
        self._feeds[topic] = _Feed(self._node, topic, message_type, qos, count_losses)

    def remove(self, topic: str) -> None:
        self._feeds.pop(topic).close()

    def drain(self, topics: Iterable[str] | None = None) -> list[Arrival]:
        """Everything that has arrived, or only on `topics`, oldest first."""
        arrivals = [
            Arrival(topic, *taken)
            for topic in (self._feeds if topics is None else topics)
            for taken in self._feeds[topic].take()
        ]
        arrivals.sort(key=lambda arrival: arrival.log_ns)
        if self._clock is None:
            return arrivals
        self._ticks.extend((wall_ns, cdr_stamp_ns(data)) for wall_ns, data, _ in self._clock.take())
        self._node.get_clock().set_ros_time_override(Time(nanoseconds=self._ticks[-1][1]))
        return [a._replace(log_ns=self._simulated_ns(a.log_ns)) for a in arrivals]

    def messages(self, topics: Iterable[str] | None = None) -> list[tuple[str, Any]]:
        """The same as `drain`, as topics and deserialised messages."""
        return [
            (
                arrival.topic,
                deserialize_message(arrival.data, self._feeds[arrival.topic].message_type),
            )
            for arrival in self.drain(topics)
        ]

    def _simulated_ns(self, wall_ns: int) -> int:
        index = bisect_right(self._ticks, wall_ns, key=lambda tick: tick[0])
        return self._ticks[max(index - 1, 0)][1]

    def refresh(self) -> None:
        """Follow publishers that came or went with another reliability."""
        for feed in self._feeds.values():
            feed.follow_publishers()

    def explain_silence(self, topic: str) -> str:
        """Why `topic` may be giving nothing, and what to do about it."""
        feed = self._feeds[topic]
        return explain_silence(self._node, topic, feed.message_type, feed.qos.reliability)
