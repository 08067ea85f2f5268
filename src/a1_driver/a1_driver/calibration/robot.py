"""The running robot, as calibration needs it."""

from __future__ import annotations

from functools import partial

import cv2
import numpy as np
from numpy.typing import NDArray
from rcl_interfaces.srv import GetParameters
from rclpy.parameter import parameter_value_to_python
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import CompressedImage, Image, JointState
from std_srvs.srv import SetBool

from a1_driver.calibration.shifts import MAX_CAMERA_OFFSET_S, Signal, sway
from a1_driver.visitor import START_THE_ROBOT, Visitor
from tfp_core.config import TaskConfig
from tfp_core.errors import TfpError
from tfp_core.motion import Chunk
from tfp_core.sensing.images import decode_image
from tfp_core.sensing.joints import gather_joints
from tfp_core.sensing.stamps import stamp_ns, to_ns
from tfp_msgs.msg import ActionChunk, ArmStatus
from tfp_ros import qos
from tfp_ros.convert import chunk_message
from tfp_ros.streams import Stream
from tfp_sim.a1 import JOINT_NAMES

_PATIENCE_S = 20.0
_THUMBNAIL = (48, 36)


class Robot:
    """Reads poses, and records one sway."""

    def __init__(self, visitor: Visitor, task: TaskConfig) -> None:
        self._visitor, self._task = visitor, task
        self._states, self._commands = task.robot.state_topics[0], task.robot.action_topics[0]
        self._joints: dict[str, NDArray[np.float64]] = {}
        self._signals: dict[str, Signal] = {}

    def _on_joints(self, topic: str, message: JointState) -> None:
        self._joints[topic] = gather_joints(JOINT_NAMES, {topic: message})
        signal = self._signals.setdefault(topic, Signal())
        signal.add(stamp_ns(message.header.stamp), float(self._joints[topic][0]))

    def _on_image(self, topic: str, kind: type, data: bytes) -> None:
        message = deserialize_message(data, kind)
        small = cv2.resize(decode_image(message), _THUMBNAIL, interpolation=cv2.INTER_AREA)
        signal = self._signals.setdefault(topic, Signal())
        signal.add(stamp_ns(message.header.stamp), small.mean(axis=2).ravel())

    def _subscribe(self, topic: str) -> object:
        self._joints.pop(topic, None)
        callback = partial(self._on_joints, topic)
        return self._visitor.node.create_subscription(JointState, topic, callback, 200)

    def _await(self, topic: str) -> None:
        if not self._visitor.wait(_PATIENCE_S, lambda: topic in self._joints):
            raise TfpError(f"{topic}: nothing arrives. {START_THE_ROBOT}")

    def pose(self) -> NDArray[np.float64]:
        """Where the joints are now."""
        # A new subscription, because an old one has queued poses from before the operator moved.
        subscription = self._subscribe(self._states)
        try:
            self._await(self._states)
        finally:
            self._visitor.node.destroy_subscription(subscription)
        return self._joints[self._states]

    def applied_offset_s(self, camera: str) -> float:
        """What the camera's running node already adds to its stamps."""
        node = f"camera_{camera.replace('-', '_')}"
        here = self._visitor.node
        if (node, here.get_namespace()) not in here.get_node_names_and_namespaces():
            return 0.0
        service = f"{node}/get_parameters"
        reply = self._visitor.call(GetParameters, service, _PATIENCE_S, names=["stamp_offset_s"])
        if reply is None or not reply.values:
            raise TfpError(f"{node} does not tell its stamp_offset_s. Restart the robot.")
        return float(parameter_value_to_python(reply.values[0]))

    def record_sway(self) -> tuple[Signal, Signal, dict[str, Signal]]:
        """Sway joint 1, then lock the arm. Returns its commands, its positions and the frames."""
        visitor, node = self._visitor, self._visitor.node
        publisher = node.create_publisher(ActionChunk, "action_chunk", qos.RELIABLE)
        for topic in (self._states, self._commands):
            self._subscribe(topic)
            self._await(topic)
        for camera in self._task.cameras:
            kind = CompressedImage if camera.compressed else Image
            Stream(node, kind, camera.topic, partial(self._on_image, camera.topic, kind), depth=30)
        visitor.wait(_PATIENCE_S, lambda: visitor.status and publisher.get_subscription_count())
        if visitor.status is not None and visitor.status.source:
            raise TfpError(f"The arm is in use ({visitor.status.source}). Let that finish first.")
        try:
            reply = visitor.call(SetBool, "a1_driver/enable", _PATIENCE_S, data=True)
            if reply is None or not reply.success:
                raise TfpError(reply.message if reply else f"No driver answers. {START_THE_ROBOT}")
            visitor.wait(0.5)
            self._signals.clear()
            self._joints.clear()
            self._await(self._commands)
            now_ns = self._signals[self._commands].stamps_ns[-1]
            chunk = sway(self._joints[self._commands].tolist(), now_ns)
            publisher.publish(chunk_message(chunk))
            self._see_through(chunk)
        finally:
            visitor.call(SetBool, "a1_driver/enable", 5.0, data=False)
        frames = {c.name: self._signals.get(c.topic, Signal()) for c in self._task.cameras}
        return self._signals[self._commands], self._signals.get(self._states, Signal()), frames

    def _see_through(self, chunk: Chunk) -> None:
        visitor, commands = self._visitor, self._signals[self._commands]

        def status() -> ArmStatus:
            return visitor.status or ArmStatus()

        if not visitor.wait(_PATIENCE_S, lambda: status().episode_id == chunk.episode_id):
            refusal = {item.key: item.value for item in status().values}.get("last_refusal")
            raise TfpError(f"The driver did not take the sway: {refusal or status().reason}.")
        end_ns = chunk.times_ns[-1] + to_ns(MAX_CAMERA_OFFSET_S / 2)
        done = visitor.wait(120, lambda: commands.stamps_ns[-1] > end_ns or not status().enabled)
        if not done or not status().enabled:
            raise TfpError(f"The sway was cut short: {status().reason or 'the driver is silent'}.")
