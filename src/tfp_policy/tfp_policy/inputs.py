"""The policy node's subscriptions: from topics to a feed, and from a feed's messages to arrays."""

from __future__ import annotations

import time
from functools import partial
from typing import Any

from rclpy.node import Node
from sensor_msgs.msg import JointState

from tfp_core.bags.definitions import (
    COMPRESSED_IMAGE,
    IMAGE,
    JOINT_STATE,
    decode_cdr_image,
    standard_types,
)
from tfp_core.config import CameraConfig, TaskConfig
from tfp_core.errors import TfpError
from tfp_core.sensing.align import Aligned
from tfp_core.sensing.images import decode_image, prepare_image
from tfp_core.sensing.joints import gather_joints
from tfp_core.sensing.observation import Observation
from tfp_core.sensing.stamps import capture_ns, cdr_stamp_ns
from tfp_policy.live.feed import Feed, MakePairing
from tfp_policy.live.joint_sources import Positions
from tfp_ros.streams import Stream, message_types

_SILENT_AFTER_S = 1.0
# Publishers on one topic share its queue, where a fast one must not push a slow one out.
_JOINT_DEPTH = 50


class Inputs:
    """Receives every observation topic, and can say why nothing usable comes."""

    def __init__(self, node: Node, config: TaskConfig, make_pairing: MakePairing | None) -> None:
        self._config = config
        self._make_pairing = make_pairing
        self._clock = node.get_clock()
        self._types = message_types(config)
        self._arrived_s = dict.fromkeys(self._types, -float("inf"))
        for name in (IMAGE, COMPRESSED_IMAGE, JOINT_STATE):
            standard_types().get_msgdef(name)  # built now, or the first query would wait for it
        self.feed = Feed(config, make_pairing)
        self._streams = [
            Stream(node, self._types[c.topic], c.topic, partial(self._receive_frame, c))
            for c in config.cameras
        ] + [
            Stream(node, JointState, topic, partial(self._receive_joints, topic), _JOINT_DEPTH)
            for topic in config.robot.state_topics
        ]

    def _offer(self, topic: str, stamp_ns: int, message: Any) -> None:
        self._arrived_s[topic] = time.monotonic()
        self.feed.add(topic, stamp_ns, message, self._clock.now().nanoseconds)

    def _receive_frame(self, camera: CameraConfig, data: bytes) -> None:
        self._offer(camera.topic, capture_ns(cdr_stamp_ns(data), camera.stamp_offset_s), data)

    def _receive_joints(self, topic: str, data: bytes) -> None:
        try:
            message = decode_cdr_image(data, JOINT_STATE)  # several times faster than rclpy
        except TfpError:  # damaged, so it holds no position
            message = JointState()
        self._offer(topic, cdr_stamp_ns(data), message)

    def renew_feed(self) -> Feed:
        """Forget all messages and stamps so far, so that none of them can affect what follows."""
        self.feed = Feed(self._config, self._make_pairing)
        return self.feed

    def decode(self, source: Aligned[Any]) -> Observation:
        images = {}
        for camera in self._config.cameras:
            try:
                kind = COMPRESSED_IMAGE if camera.compressed else IMAGE
                message = decode_cdr_image(source.messages[camera.topic], kind)
                images[camera.name] = prepare_image(decode_image(message, camera.bits), camera)
            except TfpError as error:
                raise TfpError(f"{camera.topic}: {error}") from error
        states = {name: m for name, m in source.messages.items() if isinstance(m, Positions)}
        joints = gather_joints(self._config.robot.joints, states)
        return Observation(source.stamp_ns, images, joints)

    def explain(self) -> list[str]:
        """Why there is no observation: the topics that are silent, or else why they do not pair."""
        since_s = time.monotonic() - _SILENT_AFTER_S
        silent = [s.explain_silence() for s in self._streams if self._arrived_s[s.topic] < since_s]
        return silent or self.feed.explain_no_pairs(self._clock.now().nanoseconds)

    def refresh(self) -> None:
        for stream in self._streams:
            stream.refresh()

    def close(self) -> None:
        for stream in self._streams:
            stream.close()
