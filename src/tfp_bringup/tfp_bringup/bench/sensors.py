"""Made-up cameras and joints at a real rig's rates, timing the chunks that come back."""

from __future__ import annotations

import threading
import time
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray
from rclpy.node import Node

from tfp_bringup.caller import Caller
from tfp_core.bags.encode import encode_compressed, encode_image, encode_joint_state
from tfp_core.config import TaskConfig
from tfp_core.sensing.stamps import cdr_stamp_ns
from tfp_msgs.msg import ActionChunk
from tfp_ros import qos
from tfp_ros.streams import message_types

_CAMERA_HZ = 30
_JOINTS_HZ = 200


class Sensors:
    """Publishes a task's observation topics under `prefix`."""

    def __init__(
        self,
        node: Node,
        prefix: str,
        config: TaskConfig,
        pictures: Mapping[str, NDArray[np.uint8]],
        state: NDArray[np.floating],
    ) -> None:
        self.latencies_s: list[float] = []
        self.frames_sent = 0
        self._config = config
        self._pictures = pictures
        self._state = state
        self._sent_s: dict[int, float] = {}
        self._publishers = {
            topic: node.create_publisher(kind, f"{prefix}/{topic}", qos.RELIABLE)
            for topic, kind in message_types(config).items()
        }
        topic = f"{prefix}/action_chunk"
        node.create_subscription(ActionChunk, topic, self._hear, qos.RELIABLE, raw=True)

    def _hear(self, data: bytes) -> None:
        self.latencies_s.append(time.perf_counter() - self._sent_s[cdr_stamp_ns(data)])

    def connected(self) -> bool:
        return all(publisher.get_subscription_count() for publisher in self._publishers.values())

    def _send_joints(self) -> None:
        topics = self._config.robot.state_topics
        joints = self._config.robot.joints
        for index, topic in enumerate(topics):
            share = slice(index, None, len(topics))
            message = encode_joint_state(time.time_ns(), joints[share], self._state[share])
            self._publishers[topic].publish(message)

    def _send_frames(self) -> None:
        stamp_ns = time.time_ns()
        frames = {}
        for camera in self._config.cameras:
            rgb = self._pictures[camera.name]
            frames[camera.topic] = (
                encode_compressed(stamp_ns, rgb, "jpeg")
                if camera.compressed
                else encode_image(stamp_ns, rgb)
            )
        self._sent_s[stamp_ns] = time.perf_counter()
        for topic, data in frames.items():
            self._publishers[topic].publish(data)
        self.frames_sent += len(frames)

    def _stream(self, duration_s: float) -> None:
        schedule = [
            (n / _JOINTS_HZ, self._send_joints) for n in range(int(duration_s * _JOINTS_HZ))
        ]
        schedule += [
            (n / _CAMERA_HZ, self._send_frames) for n in range(1, int(duration_s * _CAMERA_HZ))
        ]
        began_s = time.monotonic()
        for due_s, send in sorted(schedule, key=lambda item: item[0]):
            time.sleep(max(0.0, began_s + due_s - time.monotonic()))
            send()

    def run(self, caller: Caller, duration_s: float) -> None:
        """Stream for `duration_s`, while `caller` receives."""
        thread = threading.Thread(target=self._stream, args=[duration_s], daemon=True)
        thread.start()
        caller.wait(lambda: not thread.is_alive())
