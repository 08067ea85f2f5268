"""From image messages, live or from a bag, to the network's input. Needs no cv_bridge."""

from __future__ import annotations

import struct
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from tfp_core.config import CameraConfig
from tfp_core.errors import TfpError, suggest
from tfp_core.sensing.rvl import decode_rvl

MAX_IMAGE_PIXELS = 64_000_000  # 8K video has 33 million
DEPTH_WHITE_M = 5.0  # depth becomes grey on one fixed scale, so that frames stay comparable

# Encoding to sample type, samples per pixel and OpenCV's conversion to RGB.
_LAYOUTS: dict[str, tuple[str, int, int | None]] = {
    "8uc1": ("u1", 1, cv2.COLOR_GRAY2RGB),
    "8uc3": ("u1", 3, cv2.COLOR_BGR2RGB),
    "8uc4": ("u1", 4, cv2.COLOR_BGRA2RGB),
    "16uc1": ("u2", 1, cv2.COLOR_GRAY2RGB),
    "32fc1": ("f4", 1, cv2.COLOR_GRAY2RGB),
    "yuv422": ("u1", 2, cv2.COLOR_YUV2RGB_UYVY),
    "uyvy": ("u1", 2, cv2.COLOR_YUV2RGB_UYVY),
    "yuv422_yuy2": ("u1", 2, cv2.COLOR_YUV2RGB_YUY2),
    "yuyv": ("u1", 2, cv2.COLOR_YUV2RGB_YUY2),
    **{
        f"{name}{bits}": (f"u{bits // 8}", channels, conversion)
        for bits in (8, 16)
        for name, channels, conversion in (
            ("rgb", 3, None),
            ("bgr", 3, cv2.COLOR_BGR2RGB),
            ("rgba", 4, cv2.COLOR_RGBA2RGB),
            ("bgra", 4, cv2.COLOR_BGRA2RGB),
            ("mono", 1, cv2.COLOR_GRAY2RGB),
            # OpenCV names a mosaic by its second row, ROS by its first.
            ("bayer_rggb", 1, cv2.COLOR_BayerBG2RGB),
            ("bayer_bggr", 1, cv2.COLOR_BayerRG2RGB),
            ("bayer_gbrg", 1, cv2.COLOR_BayerGR2RGB),
            ("bayer_grbg", 1, cv2.COLOR_BayerGB2RGB),
        )
    },
}
_METRES_PER_UNIT = {"16uc1": 0.001, "32fc1": 1.0}
_PNG = b"\x89PNG\r\n\x1a\n"
_DEPTH_HEADER = struct.Struct("<iff")
_RVL_SIZE = struct.Struct("<II")
_JPEG_FRAME_MARKERS = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}

Samples = tuple[NDArray[Any], str]  # as the camera gave them, and their encoding


def _check_size(width: int, height: int) -> None:
    if width <= 0 or height <= 0:
        raise TfpError(f"the image is empty ({width}x{height}). Check the camera's driver.")
    if width * height > MAX_IMAGE_PIXELS:
        raise TfpError(
            f"the image is {width}x{height}, over the limit of {MAX_IMAGE_PIXELS:,} pixels. "
            "Publish a smaller one."
        )


def _octets(data: Any) -> NDArray[np.uint8]:
    if isinstance(data, np.ndarray | list):
        return np.ascontiguousarray(data, np.uint8).reshape(-1)
    return np.frombuffer(data, np.uint8)


def to_rgb(pixels: NDArray[Any], encoding: str, bits: int | None = None) -> NDArray[np.uint8]:
    """Samples as RGB. With `bits`, 16-bit ones are a brightness of that depth, even as 16UC1."""
    if bits is not None and pixels.dtype.itemsize == 2:
        pixels = np.minimum(pixels >> (bits - 8), 255).astype(np.uint8)
    elif encoding in _METRES_PER_UNIT:
        metres = np.nan_to_num(pixels.astype(np.float32), posinf=0) * _METRES_PER_UNIT[encoding]
        pixels = np.rint(np.clip(metres, 0, DEPTH_WHITE_M) * (255 / DEPTH_WHITE_M)).astype(np.uint8)
    elif pixels.dtype.itemsize == 2:
        pixels = (pixels >> 8).astype(np.uint8)
    conversion = _LAYOUTS[encoding][2]
    try:
        rgb = pixels if conversion is None else cv2.cvtColor(pixels, conversion)
    except cv2.error as error:
        height, width = pixels.shape[:2]
        raise TfpError(f"{encoding} cannot be {width}x{height}. Check the driver.") from error
    return np.ascontiguousarray(rgb, np.uint8)


def _raw_samples(message: Any) -> Samples:
    encoding = message.encoding.lower()
    if encoding not in _LAYOUTS:
        raise TfpError(f"image encoding '{encoding}' is not read. {suggest(encoding, _LAYOUTS)}")
    height, width, data = int(message.height), int(message.width), _octets(message.data)
    _check_size(width, height)
    kind, channels, _ = _LAYOUTS[encoding]
    sample = np.dtype((">" if message.is_bigendian else "<") + kind)
    row = width * channels * sample.itemsize
    # Hand-written publishers often leave `step` at 0 or in pixels; the size then settles it.
    step = row if len(data) == height * row else int(message.step)
    if step < row or len(data) < step * (height - 1) + row:
        raise TfpError(
            f"a {width}x{height} {encoding} image with step {message.step} cannot be "
            f"{len(data)} bytes. Check the camera's driver."
        )
    strides = (step, channels * sample.itemsize, sample.itemsize)
    return np.ndarray((height, width, channels), sample, data, 0, strides), encoding


def _stated_size(data: bytes) -> tuple[int, int]:
    """Width and height from the file's header, so that a huge picture is refused undecoded."""
    if data.startswith(_PNG) and len(data) >= 24:
        width, height = struct.unpack_from(">II", data, 16)
        return width, height
    if not data.startswith(b"\xff\xd8"):
        raise TfpError("the compressed image is neither JPEG nor PNG. Publish one of those.")
    at = 2
    while 0 <= (at := data.find(b"\xff", at)) <= len(data) - 9:
        marker = data[at + 1]
        if marker in _JPEG_FRAME_MARKERS:
            if data.rfind(b"\xff\xd9", at) < 0:
                break  # a decoder would fill the missing part with grey
            height, width = struct.unpack_from(">HH", data, at + 5)
            return width, height
        at += 1 if marker in (0, 0xFF) else 2 + int.from_bytes(data[at + 2 : at + 4], "big")
    raise TfpError("the JPEG image is cut short. Check the camera's cable and driver.")


def _picture_file(data: bytes, name: str) -> NDArray[Any]:
    _check_size(*_stated_size(data))
    try:
        pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    except cv2.error:
        pixels = None
    if pixels is None:
        raise TfpError(f"the '{name}' image is damaged. Check the camera's driver.")
    return pixels


def _rvl_picture(data: bytes) -> NDArray[np.uint16]:
    width, height = _RVL_SIZE.unpack_from(data.ljust(_RVL_SIZE.size, b"\0"))
    _check_size(width, height)
    return decode_rvl(data[_RVL_SIZE.size :], width * height).reshape(height, width)


def _compressed_samples(message: Any) -> Samples:
    original, _, stored = (part.strip() for part in message.format.lower().partition(";"))
    data = _octets(message.data).tobytes()
    depth = "compresseddepth" in stored
    header, data = (
        (data[: _DEPTH_HEADER.size], data[_DEPTH_HEADER.size :]) if depth else (b"", data)
    )
    pixels = _rvl_picture(data) if "rvl" in stored else _picture_file(data, message.format)
    if pixels.ndim == 2:
        if depth and original == "32fc1":  # stored as quantised inverse depth
            _, scale, offset = _DEPTH_HEADER.unpack(header)
            with np.errstate(divide="ignore", invalid="ignore"):
                pixels = np.where(pixels > 0, scale / (pixels.astype(np.float32) - offset), 0)
        mosaic_or_depth = original in _LAYOUTS and _LAYOUTS[original][1] == 1
        return pixels, original if mosaic_or_depth else "mono8"
    # image_transport names the channel order that it handed to OpenCV's encoder.
    order = "rgb" if "compressed rgb" in stored else "bgr"
    return pixels, f"{order}{'a' if pixels.shape[2] == 4 else ''}8"


def image_samples(message: Any) -> Samples:
    """What an `Image` or `CompressedImage` holds, for `to_rgb`."""
    return _raw_samples(message) if hasattr(message, "encoding") else _compressed_samples(message)


def brightest_wide_sample(pixels: NDArray[Any], encoding: str) -> int | None:
    """The largest sample of a 16-bit picture. None for any other picture, and for depth."""
    is_wide = pixels.dtype.itemsize == 2 and encoding not in _METRES_PER_UNIT
    return int(pixels.max()) if is_wide else None


def decode_image(message: Any, bits: int | None = None) -> NDArray[np.uint8]:
    """An `Image` or `CompressedImage` as (height, width, 3) RGB. May share the message's memory.

    `bits` is the camera's. A `TfpError` gives the cause; the caller puts the topic in front.
    """
    return to_rgb(*image_samples(message), bits)


def prepare_image(rgb: NDArray[np.uint8], camera: CameraConfig) -> NDArray[np.uint8]:
    """Crop, then resize with an area filter, to a new array of `camera.size`."""
    height, width, _ = rgb.shape
    left, top, right, bottom = camera.crop
    x, y = min(round(left * width), width - 1), min(round(top * height), height - 1)
    image: Any = rgb[y : max(round(bottom * height), y + 1), x : max(round(right * width), x + 1)]
    size = image.shape[1], image.shape[0]
    # OpenCV averages 2x2 blocks several times faster than it handles an arbitrary factor.
    while all(
        have % 2 == 0 and have >= 4 * want for have, want in zip(size, camera.size, strict=True)
    ):
        size = size[0] // 2, size[1] // 2
        image = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
    return np.asarray(cv2.resize(image, camera.size, interpolation=cv2.INTER_AREA), np.uint8)
