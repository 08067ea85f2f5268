"""Reading serialised images as rclpy would."""

import numpy as np
import pytest
from rclpy.serialization import serialize_message
from sensor_msgs.msg import Image

from tfp_core.bags.encode import encode_compressed, encode_image
from tfp_core.config import CameraConfig
from tfp_core.sensing.images import decode_image
from tfp_policy.inputs import image_message

RGB = np.random.default_rng(0).integers(0, 256, (5, 7, 3), np.uint8)


def camera(compressed=False):
    return CameraConfig(name="top", topic="top", compressed=compressed)


def test_an_image_from_rclpy_is_read_without_a_copy():
    sent = Image(height=5, width=7, encoding="rgb8", step=21, data=RGB.tobytes())
    data = serialize_message(sent)
    seen = decode_image(image_message(data, camera()))
    assert (seen == RGB).all() and np.shares_memory(seen, np.frombuffer(data, np.uint8))


@pytest.mark.parametrize("spare", [0, 3, 64])
@pytest.mark.parametrize("compressed", [False, True])
def test_spare_bytes_after_an_image_do_no_harm(compressed, spare):
    data = encode_compressed(1, RGB, "png") if compressed else encode_image(1, RGB)
    assert (decode_image(image_message(data + bytes(spare), camera(compressed))) == RGB).all()
