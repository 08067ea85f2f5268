"""Images and joint states as serialised ROS 2 messages (little-endian CDR), without ROS."""

from __future__ import annotations

import struct
from collections.abc import Iterable, Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from tfp_core.sensing.stamps import NS_PER_S

_CDR_HEADER = b"\x00\x01\x00\x00"


class _Message:
    """A message that starts with a header. Fields align from the end of `_CDR_HEADER`."""

    def __init__(self, stamp_ns: int, frame_id: str) -> None:
        self._out = bytearray(_CDR_HEADER + struct.pack("<iI", *divmod(int(stamp_ns), NS_PER_S)))
        self.string(frame_id)

    def _align(self, size: int) -> None:
        self._out += bytes(-(len(self._out) - len(_CDR_HEADER)) % size)

    def uint8(self, value: int) -> None:
        self._out.append(value)

    def uint32(self, value: int) -> None:
        self._align(4)
        self._out += struct.pack("<I", value)

    def octets(self, data: bytes) -> None:
        self.uint32(len(data))
        self._out += data

    def string(self, text: str) -> None:
        self.octets(text.encode() + b"\0")

    def float64s(self, values: Iterable[float]) -> None:
        numbers = list(values)
        self.uint32(len(numbers))
        if numbers:
            self._align(8)
            self._out += struct.pack(f"<{len(numbers)}d", *numbers)

    def done(self) -> bytes:
        return bytes(self._out)


def _require_rgb(rgb: NDArray[np.uint8]) -> None:
    if rgb.dtype != np.uint8 or rgb.ndim != 3 or rgb.shape[2] != 3:
        raise ValueError(f"expected (height, width, 3) uint8, got {rgb.shape} {rgb.dtype}")


def encode_image(stamp_ns: int, rgb: NDArray[np.uint8], frame_id: str = "") -> bytes:
    """A `sensor_msgs/Image` in rgb8."""
    _require_rgb(rgb)
    height, width, _ = rgb.shape
    message = _Message(stamp_ns, frame_id)
    message.uint32(height)
    message.uint32(width)
    message.string("rgb8")
    message.uint8(0)
    message.uint32(3 * width)
    message.octets(rgb.tobytes())
    return message.done()


def encode_compressed(
    stamp_ns: int,
    rgb: NDArray[np.uint8],
    codec: str = "jpeg",
    frame_id: str = "",
    quality: int = 95,
) -> bytes:
    """A `sensor_msgs/CompressedImage`, "jpeg" or "png", labelled as image_transport does."""
    _require_rgb(rgb)
    options = {"jpeg": [cv2.IMWRITE_JPEG_QUALITY, quality], "png": []}
    if codec not in options:
        raise ValueError(f"codec must be 'jpeg' or 'png', not '{codec}'")
    _, data = cv2.imencode(f".{codec}", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), options[codec])
    return encode_picture_file(stamp_ns, data.tobytes(), frame_id)


def encode_picture_file(stamp_ns: int, data: bytes, frame_id: str = "") -> bytes:
    """A `sensor_msgs/CompressedImage` around the bytes of a JPEG or PNG file."""
    codec = "png" if data.startswith(b"\x89PNG") else "jpeg"
    message = _Message(stamp_ns, frame_id)
    message.string(f"rgb8; {codec} compressed bgr8")
    message.octets(data)
    return message.done()


def encode_joint_state(
    stamp_ns: int,
    names: Sequence[str],
    positions: Iterable[float],
    velocities: Iterable[float] = (),
) -> bytes:
    """A `sensor_msgs/JointState`."""
    message = _Message(stamp_ns, "")
    message.uint32(len(names))
    for name in names:
        message.string(name)
    for values in (positions, velocities, ()):
        message.float64s(values)
    return message.done()
