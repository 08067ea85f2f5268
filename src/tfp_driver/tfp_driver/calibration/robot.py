"""The running robot, as calibration needs it."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from rcl_interfaces.srv import GetParameters
from rclpy.parameter import parameter_value_to_python
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import CompressedImage, Image, JointState
from std_srvs.srv import SetBool, Trigger

from tfp_core.config import TaskConfig
from tfp_core.errors import TfpError
from tfp_core.motion import Chunk
from tfp_core.sensing.images import decode_image
from tfp_core.sensing.joints import gather_joints
from tfp_core.sensing.stamps import stamp_ns, to_ns
from tfp_driver.calibration.shifts import MAX_CAMERA_OFFSET_S, Signal, sway
from tfp_driver.preflight.examination import check_graph, check_installation
from tfp_driver.preflight.finding import Finding
from tfp_driver.rig import Rig
from tfp_driver.visitor import START_THE_ROBOT, Visitor
from tfp_msgs.msg import ActionChunk, ArmStatus
from tfp_ros import qos
from tfp_ros.convert import chunk_message
from tfp_ros.streams import Stream
from tfp_sim.a1 import JOINT_NAMES

_PATIENCE_S = 20.0
_LONGEST_MOTION_S = 180.0
_GRIPPER_SPEED_M_S = 0.01
_SETTLING_S = 0.5
_THUMBNAIL = (48, 36)


class Robot:
    """Reads poses and makes slow motions. However a motion ends, the arm is left locked."""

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

    def status(self) -> ArmStatus:
        """One from after this call. Those that queued while a question was open are dropped."""
        visitor = self._visitor
        visitor.wait(0.15)
        visitor.status = None
        visitor.wait(_PATIENCE_S, lambda: visitor.status)
        if visitor.status is None:
            raise TfpError(f"No driver answers. {START_THE_ROBOT}")
        return visitor.status

    def detail(self, key: str) -> str:
        """One of the driver's further values."""
        return _detail(self.status(), key)

    def require_ready(self) -> None:
        """Wait out the tracker's start, then raise whatever would make an enable fail."""
        self.status()
        if not self._visitor.wait(_PATIENCE_S, lambda: not _detail(self._last, "not_ready")):
            raise TfpError(f"The driver is not ready: {_detail(self._last, 'not_ready')}.")

    def require_rig(self, rig: Rig) -> None:
        """Raise unless the running driver guards the table, box and poses of `rig`."""
        if self.detail("geometry") != rig.geometry_digest():
            raise TfpError(
                "The running driver has another table, box or pose than this rig. Restart the "
                "robot with it. If the arm is in the air, let it park first."
            )

    def examine(self, rig: Rig, path: Path) -> list[Finding]:
        """The findings of `tfp doctor`."""
        graph = check_graph(self._visitor, self._task, rig, seconds=2.0, wait_s=5.0)
        return [*check_installation(self._task, rig, path), *graph]

    @property
    def _last(self) -> ArmStatus:
        return self._visitor.status or ArmStatus()

    def _request(self, kind: Any, service: str, **fields: object) -> None:
        reply = self._visitor.call(kind, f"a1_driver/{service}", _PATIENCE_S, **fields)
        if reply is None or not reply.success:
            raise TfpError(reply.message if reply else f"No driver answers. {START_THE_ROBOT}")

    @contextlib.contextmanager
    def _enabled(self) -> Iterator[None]:
        if source := self.status().source:
            raise TfpError(f"The arm is in use ({source}). Let that finish first.")
        try:
            self._request(SetBool, "enable", data=True)
            yield
        finally:
            self._visitor.call(SetBool, "a1_driver/enable", 5.0, data=False)

    def stiffen(self) -> None:
        """Have the arm hold where it is."""
        with self._enabled():
            self._visitor.wait(2 * _SETTLING_S)
            if not (status := self.status()).enabled:
                raise TfpError(f"The arm did not stay enabled: {status.reason}.")

    def go_to(self, destination: str) -> bool:
        """Go to "home" or "park". False if the arm was stopped on the way."""
        with self._enabled():
            self._request(Trigger, destination)
            self.status()
            self._visitor.wait(_LONGEST_MOTION_S, lambda: self._last.state != ArmStatus.HOMING)
            status = self.status()
        arrived = _detail(status, "pose") == destination
        if status.state == ArmStatus.FAULT or not (arrived or status.state == ArmStatus.LOCKED):
            raise TfpError(f"The arm did not get to its {destination} pose: {status.reason}.")
        return arrived

    def set_gripper(self, opening_m: float) -> None:
        """Move the gripper slowly, and no other joint."""

        def plan(start: Sequence[float], now_ns: int) -> Chunk:
            moving_s = abs(opening_m - start[6]) / _GRIPPER_SPEED_M_S + _SETTLING_S
            times_ns, goal = np.array([now_ns, now_ns + to_ns(moving_s)]), [*start[:6], opening_m]
            return Chunk(now_ns, times_ns, JOINT_NAMES, np.array([start, goal]), f"grip-{now_ns}")

        self._follow(plan, "gripper's motion")

    def record_sway(self) -> tuple[Signal, Signal, dict[str, Signal]]:
        """Sway joint 1, then lock the arm. Returns its commands, its positions and the frames."""
        with contextlib.ExitStack() as stack:
            for camera in self._task.cameras:
                kind = CompressedImage if camera.compressed else Image
                on_image = partial(self._on_image, camera.topic, kind)
                stack.callback(
                    Stream(self._visitor.node, kind, camera.topic, on_image, depth=30).close
                )
            self._follow(sway, "sway")
        frames = {c.name: self._signals.get(c.topic, Signal()) for c in self._task.cameras}
        return self._signals[self._commands], self._signals.get(self._states, Signal()), frames

    def _follow(self, plan: Callable[[Sequence[float], int], Chunk], name: str) -> None:
        """Send the chunk that `plan` makes of the present command and its stamp."""
        visitor, node = self._visitor, self._visitor.node
        with contextlib.ExitStack() as stack:
            publisher = node.create_publisher(ActionChunk, "action_chunk", qos.RELIABLE)
            stack.callback(node.destroy_publisher, publisher)
            for topic in (self._states, self._commands):
                stack.callback(node.destroy_subscription, self._subscribe(topic))
                self._await(topic)
            visitor.wait(_PATIENCE_S, publisher.get_subscription_count)
            stack.enter_context(self._enabled())
            visitor.wait(_SETTLING_S)
            self._signals.clear()
            self._joints.clear()
            self._await(self._commands)
            now_ns = self._signals[self._commands].stamps_ns[-1]
            chunk = plan(self._joints[self._commands].tolist(), now_ns)
            publisher.publish(chunk_message(chunk))
            self._see_through(chunk, name)

    def _see_through(self, chunk: Chunk, name: str) -> None:
        visitor, stamps_ns = self._visitor, self._signals[self._commands].stamps_ns
        if not visitor.wait(_PATIENCE_S, lambda: self._last.episode_id == chunk.episode_id):
            refusal = _detail(self._last, "last_refusal") or self._last.reason
            raise TfpError(f"The driver did not take the {name}: {refusal}.")
        end_ns = chunk.times_ns[-1] + to_ns(MAX_CAMERA_OFFSET_S / 2)
        done = visitor.wait(
            _LONGEST_MOTION_S, lambda: stamps_ns[-1] > end_ns or not self._last.enabled
        )
        if not done or not self._last.enabled:
            reason = self._last.reason or "the driver is silent"
            raise TfpError(f"The {name} was cut short: {reason}.")


def _detail(status: ArmStatus, key: str) -> str:
    return next((str(item.value) for item in status.values if item.key == key), "")
