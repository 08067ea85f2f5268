"""The least that any rclpy node would do: receive the observation topics and send a chunk."""

from __future__ import annotations

import sys
from functools import partial

import numpy as np
from rclpy.node import Node

from tfp_core.allocator import reuse_large_buffers
from tfp_core.checkpoint import read_info
from tfp_core.motion import Chunk
from tfp_core.sensing.intervals import next_due_ns
from tfp_core.sensing.stamps import cdr_stamp_ns
from tfp_msgs.msg import ActionChunk
from tfp_ros import qos
from tfp_ros.convert import chunk_message, to_time
from tfp_ros.process import run_node
from tfp_ros.streams import message_types


class EchoNode(Node):
    """Deserialises nothing, and sends a ready-made chunk as often as the policy would."""

    def __init__(self, checkpoint: str) -> None:
        super().__init__("echo")
        config = read_info(checkpoint).config
        joints = config.robot.joints
        horizon = config.model.horizon
        blank = Chunk(0, np.arange(horizon), joints, np.zeros((horizon, len(joints))))
        self._chunk = chunk_message(blank)
        self._period_s = config.observation.query_period_s
        self._stamps_ns = {camera.topic: 0 for camera in config.cameras}
        self._due_ns = 1
        self._chunks = self.create_publisher(ActionChunk, "action_chunk", qos.RELIABLE)
        for topic, kind in message_types(config).items():
            self.create_subscription(
                kind, topic, partial(self._hear, topic), qos.RELIABLE, raw=True
            )

    def _hear(self, topic: str, data: bytes) -> None:
        if topic in self._stamps_ns:
            self._stamps_ns[topic] = cdr_stamp_ns(data)
            if (stamp_ns := min(self._stamps_ns.values())) >= self._due_ns:
                self._chunk.header.stamp = to_time(stamp_ns)
                self._chunks.publish(self._chunk)
                self._due_ns = next_due_ns(stamp_ns, self._period_s)


if __name__ == "__main__":
    # In some runs every frame would fault its pages in afresh, tripling the bare round trip.
    reuse_large_buffers()
    sys.exit(run_node(partial(EchoNode, sys.argv[1]), events=True))
