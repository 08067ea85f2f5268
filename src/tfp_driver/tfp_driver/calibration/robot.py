"""The running robot, as calibration needs it."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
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
from tfp_core.config.task import CameraConfig
from tfp_core.errors import TfpError
from tfp_core.motion import Chunk
from tfp_core.sensing.images import decode_image
from tfp_core.sensing.joints import gather_joints
from tfp_core.sensing.stamps import stamp_ns, to_ns
from tfp_driver.calibration.shifts import MAX_CAMERA_OFFSET_S, Signal, sway, swayed_joints
from tfp_driver.control.handover import in_grip_units
from tfp_driver.observer import START_THE_ROBOT, Observer, detail
from tfp_driver.preflight.examination import check_graph, check_installation
from tfp_driver.preflight.finding import Finding
from tfp_driver.rig import Rig, load_arm_of
from tfp_driver.tasks import OWN_STATE_TOPIC, default_task, driver_topics
from tfp_msgs.msg import ActionChunk, ArmStatus
from tfp_ros import qos
from tfp_ros.convert import chunk_message
from tfp_ros.streams import Stream

_PATIENCE_S = 20.0
_LONGEST_MOTION_S = 180.0
_GRIPPER_SPEED_M_S = 0.01
_SETTLING_S = 0.5
_THUMBNAIL = (48, 36)


class Robot:
    """Reads poses and makes slow motions. However a motion ends, the arm is left locked."""

    def __init__(self, observer: Observer, task: TaskConfig | None, rig: Rig, path: Path) -> None:
        self.arm = observer.arm_of(rig, path, _PATIENCE_S)
        self._observer = observer
        self._task = task
        self._commands = driver_topics(task)["joint_commands"]
        self._swayed = swayed_joints(self.arm)[0]
        self._joints: dict[str, NDArray[np.float64]] = {}
        self._signals: dict[str, Signal] = {}

    @cached_property
    def _states(self) -> str:
        if self.detail("state_topic") == OWN_STATE_TOPIC:
            return OWN_STATE_TOPIC
        return driver_topics(self._task)["joint_states"]

    def _on_joints(self, topic: str, message: JointState) -> None:
        self._joints[topic] = gather_joints(self.arm.joint_names, {topic: message})
        signal = self._signals.setdefault(topic, Signal())
        signal.add(
            stamp_ns(message.header.stamp),
            float(self._joints[topic][self._swayed] / self.arm.scales[self._swayed]),
        )

    def _on_image(self, topic: str, kind: type, data: bytes) -> None:
        message = deserialize_message(data, kind)
        small = cv2.resize(decode_image(message), _THUMBNAIL, interpolation=cv2.INTER_AREA)
        signal = self._signals.setdefault(topic, Signal())
        signal.add(stamp_ns(message.header.stamp), small.mean(axis=2).ravel())

    def _subscribe(self, topic: str) -> object:
        self._joints.pop(topic, None)
        callback = partial(self._on_joints, topic)
        return self._observer.node.create_subscription(JointState, topic, callback, 200)

    def _await(self, topic: str) -> None:
        if not self._observer.wait(_PATIENCE_S, lambda: topic in self._joints):
            raise TfpError(f"{topic}: nothing arrives. {START_THE_ROBOT}")

    def pose(self) -> NDArray[np.float64]:
        """Where the joints are now."""
        # A new subscription, because an old one has queued poses from before the operator moved.
        subscription = self._subscribe(self._states)
        try:
            self._await(self._states)
        finally:
            self._observer.node.destroy_subscription(subscription)
        return self._joints[self._states]

    def applied_offset_s(self, camera: str) -> float:
        """What the camera's running node already adds to its stamps."""
        node = f"camera_{camera.replace('-', '_')}"
        here = self._observer.node
        if (node, here.get_namespace()) not in here.get_node_names_and_namespaces():
            return 0.0
        service = f"{node}/get_parameters"
        reply = self._observer.call(GetParameters, service, _PATIENCE_S, names=["stamp_offset_s"])
        if reply is None or not reply.values:
            raise TfpError(f"{node} does not tell its stamp_offset_s. Restart the robot.")
        return float(parameter_value_to_python(reply.values[0]))

    def status(self) -> ArmStatus:
        """One from after this call. Those that queued while a question was open are dropped."""
        observer = self._observer
        observer.wait(0.15)
        observer.status = None
        observer.wait(_PATIENCE_S, lambda: observer.status)
        if observer.status is None:
            raise TfpError(f"No driver answers. {START_THE_ROBOT}")
        return observer.status

    def detail(self, key: str) -> str:
        """One of the driver's further values."""
        return detail(self.status(), key)

    def require_ready(self) -> None:
        """Wait out the robot's start, then raise whatever would make an enable fail."""
        self.status()
        if not self._observer.wait(_PATIENCE_S, lambda: not detail(self._last, "not_ready")):
            raise TfpError(f"The driver is not ready: {detail(self._last, 'not_ready')}.")

    def require_rig(self, rig: Rig) -> None:
        """Raise unless the running driver guards the table, box and poses of `rig`."""
        if self.detail("geometry") != rig.geometry_digest():
            raise TfpError(
                "The running driver has another table, box or pose than this rig. Restart the "
                "robot with it. If the arm is in the air, let it park first."
            )

    def examine(self, rig: Rig, path: Path) -> list[Finding]:
        """The findings of `tfp doctor`."""
        task = self._task or default_task(self.arm.joint_names, rig)
        graph = check_graph(self._observer, task, rig, seconds=2.0, wait_s=5.0)
        arm = load_arm_of(rig, path, self.arm.urdf)
        return [*check_installation(task, rig, arm, path), *graph]

    @property
    def _last(self) -> ArmStatus:
        return self._observer.status or ArmStatus()

    def _request(self, kind: Any, service: str, **fields: object) -> None:
        reply = self._observer.call(kind, f"driver/{service}", _PATIENCE_S, **fields)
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
            self._observer.call(SetBool, "driver/enable", 5.0, data=False)

    def stiffen(self) -> None:
        """Have the arm hold where it is."""
        with self._enabled():
            self._observer.wait(2 * _SETTLING_S)
            if not (status := self.status()).enabled:
                raise TfpError(f"The arm did not stay enabled: {status.reason}.")

    def go_to(self, destination: str) -> bool:
        """Go to "home" or "park". False if the arm was stopped on the way."""
        with self._enabled():
            self._request(Trigger, destination)
            self.status()
            self._observer.wait(_LONGEST_MOTION_S, lambda: self._last.state != ArmStatus.HOMING)
            status = self.status()
        arrived = detail(status, "pose") == destination
        if status.state == ArmStatus.FAULT or not (arrived or status.state == ArmStatus.LOCKED):
            raise TfpError(f"The arm did not get to its {destination} pose: {status.reason}.")
        return arrived

    def set_grippers(self, positions: NDArray[np.float64]) -> None:
        """Move the grippers slowly, and no other joint."""
        arm = self.arm
        speeds = in_grip_units(arm, _GRIPPER_SPEED_M_S)

        def plan(start: Sequence[float], now_ns: int) -> Chunk:
            moving_s = (np.abs(positions - start[arm.dof :]) / speeds).max() + _SETTLING_S
            times_ns = np.array([now_ns, now_ns + to_ns(moving_s)])
            points = np.array([start, [*start[: arm.dof], *positions]])
            return Chunk(now_ns, times_ns, arm.joint_names, points, f"grip-{now_ns}")

        self._follow(plan, "gripper's motion")

    def record_sway(
        self, cameras: Sequence[CameraConfig]
    ) -> tuple[Signal, Signal, dict[str, Signal]]:
        """Sway the arm, then lock it. Returns a joint's commands and positions, and the frames."""
        with contextlib.ExitStack() as stack:
            for camera in cameras:
                kind = CompressedImage if camera.compressed else Image
                on_image = partial(self._on_image, camera.topic, kind)
                stack.callback(
                    Stream(self._observer.node, kind, camera.topic, on_image, depth=30).close
                )
            self._follow(partial(sway, self.arm), "sway")
        frames = {c.name: self._signals.get(c.topic, Signal()) for c in cameras}
        return self._signals[self._commands], self._signals.get(self._states, Signal()), frames

    def _follow(self, plan: Callable[[Sequence[float], int], Chunk], name: str) -> None:
        """Send the chunk that `plan` makes of the present command and its stamp."""
        observer = self._observer
        node = observer.node
        with contextlib.ExitStack() as stack:
            publisher = node.create_publisher(ActionChunk, "action_chunk", qos.RELIABLE)
            stack.callback(node.destroy_publisher, publisher)
            for topic in (self._states, self._commands):
                stack.callback(node.destroy_subscription, self._subscribe(topic))
                self._await(topic)
            observer.wait(_PATIENCE_S, publisher.get_subscription_count)
            stack.enter_context(self._enabled())
            observer.wait(_SETTLING_S)
            self._signals.clear()
            self._joints.clear()
            self._await(self._commands)
            now_ns = self._signals[self._commands].stamps_ns[-1]
            chunk = plan(self._joints[self._commands].tolist(), now_ns)
            publisher.publish(chunk_message(chunk))
            self._see_through(chunk, name)

    def _see_through(self, chunk: Chunk, name: str) -> None:
        observer = self._observer
        stamps_ns = self._signals[self._commands].stamps_ns
        if not observer.wait(_PATIENCE_S, lambda: self._last.episode_id == chunk.episode_id):
            refusal = detail(self._last, "last_refusal") or self._last.reason
            raise TfpError(f"The driver did not take the {name}: {refusal}.")
        end_ns = chunk.times_ns[-1] + to_ns(MAX_CAMERA_OFFSET_S / 2)
        done = observer.wait(
            _LONGEST_MOTION_S, lambda: stamps_ns[-1] > end_ns or not self._last.enabled
        )
        if not done or not self._last.enabled:
            reason = self._last.reason or "the driver is silent"
            raise TfpError(f"The {name} was cut short: {reason}.")
