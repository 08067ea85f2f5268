"""Subscriptions that take their reliability from whoever publishes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CompressedImage, Image, JointState

from tfp_core.config import CameraConfig, TaskConfig


def camera_type(camera: CameraConfig) -> type:
    return CompressedImage if camera.compressed else Image


def message_types(config: TaskConfig) -> dict[str, type]:
    """The type of each observation topic."""
    cameras = {camera.topic: camera_type(camera) for camera in config.cameras}
    return cameras | dict.fromkeys(config.robot.state_topics, JointState)


def type_name(message_type: type) -> str:
    """A message class's name in the graph, such as `sensor_msgs/msg/Image`."""
    return f"{message_type.__module__.split('.')[0]}/msg/{message_type.__name__}"


def publisher_reliability(node: Node, topic: str) -> ReliabilityPolicy | None:
    """The strongest reliability that matches every publisher of `topic`; None if it has none."""
    publishers = node.get_publishers_info_by_topic(node.resolve_topic_name(topic))
    if not publishers:
        return None
    reliable = all(p.qos_profile.reliability == ReliabilityPolicy.RELIABLE for p in publishers)
    return ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT


def explain_silence(
    node: Node, topic: str, message_type: type, reliability: ReliabilityPolicy
) -> str:
    """Say why a subscription to `topic` may be getting nothing, and what to do about it."""
    name = node.resolve_topic_name(topic)
    publishers = node.get_publishers_info_by_topic(name)
    if not publishers:
        return f"{name}: nobody publishes it. Start its node, or correct the topic in the config."
    wanted = type_name(message_type)
    if all(p.topic_type != wanted for p in publishers):
        return (
            f"{name}: is published as {publishers[0].topic_type}, but {wanted} is expected. "
            "For a camera, check `compressed` in the config."
        )
    if (
        reliability == ReliabilityPolicy.RELIABLE
        and publisher_reliability(node, topic) != reliability
    ):
        return (
            f"{name}: QoS mismatch: its publisher is best effort and this subscriber is reliable."
        )
    return f"{name}: {publishers[0].node_name} advertises it, but nothing arrives. Check that node."


class Stream:
    """Serialised messages from one topic: reliable where the publisher is, else best effort.

    Large images are lost over best effort, but a reliable subscriber never hears a best-effort
    camera. Call `refresh` about once a second to follow publishers that come and go.
    """

    def __init__(
        self,
        node: Node,
        message_type: type,
        topic: str,
        callback: Callable[[bytes], None],
        depth: int = 5,
    ) -> None:
        self.topic = topic
        self._node = node
        self._type = message_type
        self._callback = callback
        self._depth = depth
        self.reliability = publisher_reliability(node, topic) or ReliabilityPolicy.RELIABLE
        self._subscription = self._subscribe()

    def _subscribe(self) -> Any:
        qos = QoSProfile(depth=self._depth, reliability=self.reliability)
        return self._node.create_subscription(self._type, self.topic, self._callback, qos, raw=True)

    def refresh(self) -> None:
        """Subscribe again if the publishers now need another reliability."""
        offered = publisher_reliability(self._node, self.topic)
        if offered is not None and offered != self.reliability:
            self.close()
            self.reliability = offered
            self._subscription = self._subscribe()

    def explain_silence(self) -> str:
        return explain_silence(self._node, self.topic, self._type, self.reliability)

    def close(self) -> None:
        self._node.destroy_subscription(self._subscription)
