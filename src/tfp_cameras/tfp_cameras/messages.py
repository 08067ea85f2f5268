"""Serialised image messages, which rclpy publishes far faster than message objects."""

from __future__ import annotations

import struct
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field
from sensor_msgs.msg import CompressedImage, Image

from tfp_core.bags.encode import encode_compressed, encode_image
from tfp_core.sensing.stamps import NS_PER_S
from tfp_ros.cameras import CameraSection


class CameraParameters(CameraSection):
    """A camera node's parameters: the rig's section, and what the task says of that camera."""

    kind: Literal["realsense", "usb", "external"] = Field("realsense", description="The device.")
    camera: str = Field("camera", description="The camera's name, in messages and the frame id.")
    topic: str = Field("image_raw", description="The topic to publish.")
    compressed: bool = Field(False, description="Publish JPEG in a `CompressedImage`.")

    def section(self) -> CameraSection:
        return CameraSection(**self.model_dump(include=set(CameraSection.model_fields)))


def image_type(compressed: bool) -> type:
    return CompressedImage if compressed else Image


def encode(stamp_ns: int, rgb: NDArray[np.uint8], parameters: CameraParameters) -> bytes:
    frame_id = f"{parameters.camera}_optical_frame"
    if parameters.compressed:
        return encode_compressed(stamp_ns, rgb, "jpeg", frame_id, parameters.jpeg_quality)
    return encode_image(stamp_ns, rgb, frame_id)


def with_stamp(data: bytes, stamp_ns: int) -> bytes:
    """The same message with another stamp."""
    stamp = struct.pack("<iI" if data[1] & 1 else ">iI", *divmod(stamp_ns, NS_PER_S))
    return b"".join((data[:4], stamp, memoryview(data)[12:]))
