"""Reading serialised images as ROS would."""

import numpy as np
import pytest

from sample_takes import STATIC, ns, write_take
from tfp_core.bags import Bag
from tfp_core.bags.definitions import COMPRESSED_IMAGE, IMAGE, decode_cdr_image, standard_types
from tfp_core.bags.encode import encode_compressed, encode_image
from tfp_core.errors import TfpError
from tfp_core.sensing.images import decode_image

RGB = np.random.default_rng(0).integers(0, 256, (5, 7, 3), np.uint8)
SERIALISED = {IMAGE: encode_image(1, RGB), COMPRESSED_IMAGE: encode_compressed(1, RGB, "png")}


def test_an_image_from_rclpy_is_read_without_a_copy():
    serialize = pytest.importorskip("rclpy.serialization").serialize_message
    image = pytest.importorskip("sensor_msgs.msg").Image
    data = serialize(image(height=5, width=7, encoding="rgb8", step=21, data=RGB.tobytes()))
    seen = decode_image(decode_cdr_image(data))
    assert (seen == RGB).all() and np.shares_memory(seen, np.frombuffer(data, np.uint8))


@pytest.mark.parametrize("spare", [0, 3, 64])
@pytest.mark.parametrize("kind", SERIALISED)
def test_spare_bytes_after_an_image_do_no_harm(kind, spare):
    assert (decode_image(decode_cdr_image(SERIALISED[kind] + bytes(spare), kind)) == RGB).all()


def test_a_bag_of_images_with_spare_bytes_opens(tmp_path):
    rows = [(STATIC, IMAGE, ns(0), SERIALISED[IMAGE] + bytes(64))]
    with Bag(write_take(tmp_path / "take", rows)) as bag:
        (message,) = bag.messages([STATIC])
        assert (decode_image(bag.decode(message)) == RGB).all()


def test_a_big_endian_sender_is_understood():
    message = decode_cdr_image(SERIALISED[IMAGE])
    data = bytes(standard_types().serialize_cdr(message, IMAGE, little_endian=False))
    assert (decode_image(decode_cdr_image(data)) == RGB).all()


@pytest.mark.parametrize("kind", SERIALISED)
def test_an_image_cut_short_anywhere_is_refused(kind):
    data = SERIALISED[kind]
    for length in range(len(data) - 3):  # the last three may be padding
        with pytest.raises(TfpError, match=f"not a valid {kind}"):
            decode_cdr_image(data[:length], kind)
