"""The vendor's ROS 2 SDK."""

from __future__ import annotations

import importlib
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from rclpy.exceptions import InvalidTopicNameException
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import JointState

from a1_driver.links.in_process import InProcessLink
from a1_driver.rig import A1Rig
from tfp_core.arm import Arm
from tfp_core.errors import TfpError
from tfp_core.sensing.stamps import stamp_ns
from tfp_driver.preflight.finding import Finding
from tfp_ros import qos
from tfp_ros.process import steady_timer

# The vendor's QoS is undocumented. This matches any publisher, and never queues old values.
_NEWEST = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)


def vendor_messages(package: str = "signal_arm_msgs") -> ModuleType:
    """Import one of the SDK's message packages, which users install themselves."""
    try:
        return importlib.import_module(f"{package}.msg")
    except ImportError as error:
        raise TfpError(
            f"Cannot import {package}, which 'link: ros2' needs ({error}). Source the "
            "install/setup.bash of the A1 SDK's ros2 branch under Humble, or use 'link: ros1'."
        ) from error


class Ros2Link(InProcessLink):
    """Connects the bridge to the vendor's topics."""

    def __init__(self, node: Node, rig: A1Rig) -> None:
        super().__init__(rig, self._publish)
        vendor = vendor_messages()
        bridge = self.bridge
        self._node = node
        self._topics = rig.ros2.model_dump()
        self._types = {
            "tracker_target": JointState,
            "arm_command": vendor.ArmControl,
            "gripper_command": vendor.GripperPositionControl,
        }
        try:
            self._publishers = {
                key: node.create_publisher(kind, self._topics[key], qos.RELIABLE)
                for key, kind in self._types.items()
            }
            self._subscribe("joint_states", JointState, self._on_joint_states)
            self._subscribe("gripper_stroke", JointState, bridge.on_gripper_stroke)
            self._subscribe("arm_status", vendor.StatusStamped, bridge.on_arm_status)
            self._tracker_found = False
            self._inspect_graph()
        except InvalidTopicNameException as error:
            raise TfpError(f"The rig's ros2 section: {error}") from error
        steady_timer(node, 0.5, self._inspect_graph)

    @classmethod
    def connect(cls, node: Node, rig: A1Rig, arm: Arm) -> Ros2Link:
        return cls(node, rig)

    @classmethod
    def check_installation(cls, rig: A1Rig) -> Iterator[Finding]:
        try:
            yield Finding("ok", "vendor SDK", str(Path(vendor_messages().__path__[0]).parent))
        except TfpError as error:
            yield Finding.of_error("vendor SDK", error)
        yield from super().check_installation(rig)

    def _subscribe(self, key: str, kind: type, handle: Callable[[Any, float], None]) -> None:
        self._node.create_subscription(
            kind, self._topics[key], lambda message: handle(message, time.monotonic()), _NEWEST
        )

    def _on_joint_states(self, message: JointState, now_s: float) -> None:
        self.bridge.on_joint_states(message, stamp_ns(message.header.stamp), now_s)

    def _publish(self, key: str, fields: dict[str, Any]) -> None:
        message = self._types[key](**fields)
        message.header.stamp = self._node.get_clock().now().to_msg()
        self._publishers[key].publish(message)

    def _publishers_of(self, key: str) -> list[Any]:
        topic = self._node.resolve_topic_name(self._topics[key])
        return list(self._node.get_publishers_info_by_topic(topic))

    def _inspect_graph(self) -> None:
        names = [publisher.node_name for publisher in self._publishers_of("arm_command")]
        if self._node.get_name() in names:
            names.remove(self._node.get_name())  # once: a second driver is a rival too
        self.bridge.note_rivals(names)
        # The SDK has two packages with this message, and does not say which the tracker uses.
        for publisher in self._publishers_of("tracker_output"):
            package, _, kind = publisher.topic_type.partition("/msg/")
            if kind == "ArmControl" and not self._tracker_found:
                self._tracker_found = True
                message_type = vendor_messages(package).ArmControl
                self._subscribe("tracker_output", message_type, self.bridge.on_tracker_output)
