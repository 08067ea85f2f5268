"""What the player publishes for a bag, and from when."""

import numpy as np
import pytest

import sample_takes as takes
from sample_takes import CONFIG, ns, picture, ticks
from tfp_bringup.playback import cues, start_ns
from tfp_core.bags import BagWriter, TakeInfo, message_definition
from tfp_core.bags.definitions import IMAGE, JOINT_STATE, decode_cdr_image, types_from
from tfp_core.sensing.images import decode_image
from tfp_core.sensing.stamps import cdr_stamp_ns

STATIC, _, STATES = CONFIG.observation_topics
VIDEO = "foxglove_msgs/msg/CompressedVideo"
VIDEO_TEXT = "builtin_interfaces/Time timestamp\nstring frame_id\nuint8[] data\nstring format\n"


def assert_plays_the_first_second(bag):
    played = list(cues(bag, CONFIG))
    shown = [cue.data for cue in played if cue.topic == STATIC]
    assert [*map(cdr_stamp_ns, shown)] == [*map(ns, ticks(10, 1))]
    for data, t in zip(shown, ticks(10, 1), strict=True):
        np.testing.assert_allclose(decode_image(decode_cdr_image(data, IMAGE)), picture(t), atol=4)
    last = decode_cdr_image([cue.data for cue in played if cue.topic == STATES][-1], JOINT_STATE)
    assert list(last.position) == takes.pose(1.0)


@pytest.mark.parametrize("kind", ["mcap", "ros1"])
def test_another_recorders_bag_is_played_as_ros_2_messages(tmp_path, kind):
    assert_plays_the_first_second(takes.write_foreign(tmp_path / "bag", kind, takes.messages(1.0)))


def test_a_camera_that_was_recorded_as_video_is_played_as_pictures(tmp_path):
    av = pytest.importorskip("av", reason="needs the lerobot extra")
    codec = av.CodecContext.create("libx264", "w")
    store = types_from(((VIDEO, VIDEO_TEXT),))
    codec.width = 32
    codec.height = 24
    codec.pix_fmt = "yuv420p"
    codec.options = {"tune": "zerolatency", "crf": "1"}
    rows = []
    for t in ticks(10, 1):
        (packet,) = codec.encode(av.VideoFrame.from_ndarray(picture(t), format="rgb24"))
        stamp = store.types["builtin_interfaces/msg/Time"](*divmod(ns(t), 10**9))
        message = store.types[VIDEO](stamp, "", np.frombuffer(bytes(packet), np.uint8), "h264")
        rows.append((takes.STATIC, VIDEO, ns(t), bytes(store.serialize_cdr(message, VIDEO))))
    about = TakeInfo.for_task(CONFIG, origin="real", source="teleop")
    with BagWriter(tmp_path / "take", about) as bag:
        bag.add_topic(takes.STATIC, VIDEO, message_definition(VIDEO, {VIDEO: VIDEO_TEXT}))
        for topic, kind, log_ns, data in takes.messages(1.0, static=rows):
            if kind != VIDEO:
                bag.add_topic(topic, kind)
            bag.write(topic, log_ns, data)
    assert_plays_the_first_second(tmp_path / "take")


@pytest.mark.parametrize(("age_s", "start_s"), [(0.0, 0.0), (0.04, -0.04), (60.0, 0.0)])
def test_the_episode_begins_in_time_for_the_first_frame(tmp_path, age_s, start_s):
    late = takes.frames(takes.STATIC, ticks(10, 1), stamp=lambda t: ns(t - age_s))
    take = takes.write_take(tmp_path / "take", takes.messages(1.0, static=late))
    assert start_ns(cues(take, CONFIG), CONFIG) == ns(start_s)
