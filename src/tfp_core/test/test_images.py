import array
import struct
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from tfp_core.config import CameraConfig
from tfp_core.errors import TfpError
from tfp_core.sensing.images import decode_image, prepare_image

COLOUR = (200, 40, 90)
RGB = np.full((8, 12, 3), COLOUR, np.uint8)
OPAQUE = np.full((8, 12, 1), 255, np.uint8)


def raw(pixels, encoding, padding=0, **changes):
    rows = np.frombuffer(pixels.tobytes(), np.uint8).reshape(len(pixels), -1)
    rows = np.pad(rows, ((0, 0), (0, padding)), constant_values=7)
    fields = {
        "height": pixels.shape[0],
        "width": pixels.shape[1],
        "encoding": encoding,
        "is_bigendian": pixels.dtype.byteorder == ">",
        "step": rows.shape[1],
        "data": array.array("B", rows.tobytes()),  # as rclpy gives it
    }
    return SimpleNamespace(**{**fields, **changes})


def packed(pixels, extension, label, prefix=b""):
    return SimpleNamespace(format=label, data=prefix + cv2.imencode(extension, pixels)[1].tobytes())


def mosaic(pattern):
    cell = np.array([COLOUR["rgb".index(letter)] for letter in pattern], np.uint8).reshape(2, 2)
    return np.tile(cell, (4, 6))


def yuv(order):
    sample = {"y": 100, "u": 126, "v": 195}  # COLOUR in BT.601
    return np.tile(np.uint8([sample[letter] for letter in order]), (8, 6)).reshape(8, 12, 2)


LAYOUTS = {
    "rgb8": RGB,
    "bgr8": RGB[..., ::-1],
    "rgba8": np.dstack([RGB, OPAQUE]),
    "bgra8": np.dstack([RGB[..., ::-1], OPAQUE]),
    "8UC3": RGB[..., ::-1],
    "rgb16": (RGB.astype(np.uint16) * 256 + 3).astype(">u2"),
    "yuv422": yuv("uyvy"),
    "yuv422_yuy2": yuv("yuyv"),
    **{f"bayer_{pattern}8": mosaic(pattern) for pattern in ("rggb", "bggr", "gbrg", "grbg")},
}


@pytest.mark.parametrize("padding", [0, 5])
@pytest.mark.parametrize("encoding", LAYOUTS)
def test_every_raw_layout_gives_the_same_colour(encoding, padding):
    decoded = decode_image(raw(LAYOUTS[encoding], encoding, padding))
    assert decoded.dtype == np.uint8
    np.testing.assert_allclose(decoded, RGB, atol=6 if "yuv" in encoding else 0)


@pytest.mark.parametrize(
    ("message", "error"),
    [
        (packed(RGB[..., ::-1], ".png", "png"), 0),
        (packed(RGB[..., ::-1], ".jpg", "jpeg"), 3),
        (packed(RGB[..., ::-1], ".jpg", "rgb8; jpeg compressed bgr8"), 3),
        (packed(RGB, ".png", "rgb8; png compressed rgb8"), 0),
        (packed(LAYOUTS["bgra8"], ".png", "bgra8; png compressed bgra8"), 0),
        (packed(mosaic("grbg"), ".png", "bayer_grbg8; png compressed "), 0),
    ],
)
def test_compressed_pictures_keep_red_and_blue_apart(message, error):
    np.testing.assert_allclose(decode_image(message), RGB, atol=error)


def test_grey_and_depth_have_fixed_scales():
    assert (decode_image(raw(np.full((4, 4), 77, np.uint8), "mono8")) == 77).all()
    assert (decode_image(raw(np.full((4, 4), 77 * 256, np.uint16), "mono16")) == 77).all()
    assert (decode_image(raw(np.full((4, 4), 1000, np.uint16), "16UC1")) == 51).all()
    metres = np.float32([[1, 9, np.nan, np.inf]])
    assert decode_image(raw(metres, "32FC1"))[0, :, 0].tolist() == [51, 255, 0, 0]
    header = struct.pack("<iff", 0, 10_000, -100)
    inverse = packed(np.uint16([[9900, 0]]), ".png", "32FC1; compressedDepth png", header)
    assert decode_image(inverse)[0, :, 0].tolist() == [51, 0]


def claiming_size(extension, marker, offset, layout):
    data = bytearray(packed(RGB, extension, "").data)
    struct.pack_into(layout, data, data.index(marker) + offset, 60_000, 60_000)
    return SimpleNamespace(format="", data=data)


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (raw(RGB, "rgb88"), "Did you mean 'rgb8'"),
        (raw(RGB, "rgb8", height=9), "cannot be 288 bytes"),
        (raw(RGB, "rgb8", width=0), "empty"),
        (raw(RGB, "rgb8", width=60_000, height=60_000), "over the limit"),
        (raw(yuv("yuyv")[:, :11], "yuyv"), "cannot be 11x8"),
        (claiming_size(".png", b"IHDR", 4, ">II"), "over the limit"),
        (claiming_size(".jpg", b"\xff\xc0", 5, ">HH"), "over the limit"),
        (SimpleNamespace(format="jpeg", data=packed(RGB, ".jpg", "").data[:-9]), "cut short"),
        (SimpleNamespace(format="png", data=packed(RGB, ".png", "").data[:40]), "damaged"),
        (SimpleNamespace(format="h264", data=b"\0\0\0\1"), "neither JPEG nor PNG"),
    ],
)
def test_a_bad_picture_is_refused_with_its_cause(message, cause):
    with pytest.raises(TfpError, match=cause):
        decode_image(message)


def test_preparing_crops_then_averages():
    frame = np.zeros((480, 640, 3), np.uint8)
    frame[240:, 320::2] = 200  # stripes that a point sample would alias
    camera = CameraConfig(name="c", topic="c", crop=(0.5, 0.5, 1, 1), size=(48, 36))
    prepared = prepare_image(frame, camera)
    assert prepared.shape == (36, 48, 3)
    assert (prepared == 100).all()
