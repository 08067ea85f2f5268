"""Which topics a take holds."""

from __future__ import annotations

import importlib
from dataclasses import dataclass
from pathlib import Path

from ament_index_python.packages import get_package_share_directory
from rclpy.node import Node
from sensor_msgs.msg import JointState

from tfp_core.bags import message_definition
from tfp_core.bags.definitions import COMMAND_TYPES
from tfp_core.config import TaskConfig
from tfp_msgs.msg import ActionChunk, ArmStatus, EpisodeEvent, MemoryState, SimOutcome
from tfp_recorder.capture.topics import StoredTopic, compressing
from tfp_ros.streams import camera_type, type_name

# How many messages may wait in the middleware: some seconds' worth, for when the process stalls.
_CAMERA_DEPTH = 90
_DEPTH = 2000


@dataclass(frozen=True)
class RecordedTopic:
    message_type: type
    depth: int
    stored: StoredTopic


def command_topic(node: Node, topic: str) -> RecordedTopic | None:
    """A topic of commands as its publishers have it, or else its controller. None if unknown."""
    name = node.resolve_topic_name(topic)
    own = node.get_namespace(), node.get_name()
    for ends in (node.get_publishers_info_by_topic, node.get_subscriptions_info_by_topic):
        kinds = {end.topic_type for end in ends(name) if (end.node_namespace, end.node_name) != own}
        if kind := next((kind for kind in COMMAND_TYPES if kind in kinds), None):
            module, _, message = kind.replace("/", ".").rpartition(".")
            message_type = getattr(importlib.import_module(module), message)
            return RecordedTopic(message_type, _DEPTH, StoredTopic(topic, kind))
    return None


def recorded_topics(
    config: TaskConfig, image_format: str, jpeg_quality: int
) -> dict[str, RecordedTopic]:
    """By the topic's relative name. A camera that is compressed already is stored as it is."""
    folder = Path(get_package_share_directory("tfp_msgs")) / "msg"
    sources = {f"tfp_msgs/msg/{path.stem}": path.read_text() for path in folder.glob("*.msg")}

    def unchanged(topic: str, message_type: type, latched: bool = False) -> StoredTopic:
        name = type_name(message_type)
        return StoredTopic(topic, name, message_definition(name, sources), latched)

    topics = {}
    for camera in config.cameras:
        if camera.compressed or image_format == "raw":
            stored = unchanged(camera.topic, camera_type(camera))
        else:
            stored = compressing(camera.topic, image_format, jpeg_quality, camera.bits)
        topics[camera.topic] = RecordedTopic(camera_type(camera), _CAMERA_DEPTH, stored)
    joint_topics = (*config.robot.state_topics, *config.robot.action_topics)
    for topic, message_type, latched in (
        *((topic, JointState, False) for topic in joint_topics),
        ("action_chunk", ActionChunk, False),
        ("memory_state", MemoryState, False),
        ("episode_events", EpisodeEvent, False),
        ("arm_status", ArmStatus, True),
        ("sim/outcome", SimOutcome, True),
    ):
        topics[topic] = RecordedTopic(message_type, _DEPTH, unchanged(topic, message_type, latched))
    return topics
