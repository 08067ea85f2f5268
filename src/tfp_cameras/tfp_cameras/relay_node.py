"""Brings another driver's images onto the task's topic, in its type and with corrected stamps."""

from __future__ import annotations

from rclpy.exceptions import InvalidTopicNameException
from rclpy.node import Node
from rclpy.validate_topic_name import validate_topic_name

from tfp_cameras.messages import CameraParameters, encode, image_type, with_stamp
from tfp_core.bags.definitions import COMPRESSED_IMAGE, IMAGE, decode_cdr_image
from tfp_core.errors import TfpError
from tfp_core.sensing.images import decode_image
from tfp_core.sensing.stamps import cdr_stamp_ns, to_ns
from tfp_ros import qos
from tfp_ros.parameters import declare_parameters
from tfp_ros.process import run_node, steady_timer
from tfp_ros.streams import Stream

_SILENT_CHECKS = 3
_WARN_EVERY_S = 10.0


class RelayNode(Node):
    def __init__(self) -> None:
        super().__init__("camera_relay")
        self._settings = settings = declare_parameters(self, CameraParameters)
        try:
            validate_topic_name(settings.device)
        except InvalidTopicNameException as error:
            raise TfpError(
                f"Camera '{settings.camera}': `device` is '{settings.device}', which is not a "
                "topic name. Set it to the driver's image topic."
            ) from error
        if self.resolve_topic_name(settings.device) == self.resolve_topic_name(settings.topic):
            raise TfpError(
                f"Camera '{settings.camera}': {settings.device} is the task's own topic. Leave "
                "`device` out, or let the driver publish under another name."
            )
        # image_transport's convention, which realsense2_camera and usb_cam follow.
        compressed = settings.device.endswith("/compressed")
        self._source_type = COMPRESSED_IMAGE if compressed else IMAGE
        self._converts = compressed != settings.compressed
        self._images = self.create_publisher(
            image_type(settings.compressed), settings.topic, qos.RELIABLE
        )
        self._source = Stream(self, image_type(compressed), settings.device, self._relay, depth=2)
        self._silent_checks = 0
        steady_timer(self, 1.0, self._watch)

    def _relay(self, data: bytes) -> None:
        self._silent_checks = 0
        stamp_ns = cdr_stamp_ns(data)
        if stamp_ns > 0:  # An unstamped image stays so, for the policy and recorder to refuse.
            stamp_ns += to_ns(self._settings.stamp_offset_s)
        if not self._converts:
            self._images.publish(with_stamp(data, stamp_ns))
            return
        try:
            rgb = decode_image(decode_cdr_image(data, self._source_type))
        except TfpError as error:
            text = f"{self._settings.device}: {error}"
            self.get_logger().warning(text, throttle_duration_sec=_WARN_EVERY_S)
            return
        self._images.publish(encode(stamp_ns, rgb, self._settings))

    def _watch(self) -> None:
        self._source.refresh()
        self._silent_checks += 1
        if self._silent_checks >= _SILENT_CHECKS:
            text = self._source.explain_silence()
            self.get_logger().warning(text, throttle_duration_sec=_WARN_EVERY_S)


def main() -> int:
    return run_node(RelayNode)
