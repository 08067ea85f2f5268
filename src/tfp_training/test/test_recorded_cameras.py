"""Cameras as people record them, against the true pictures and times."""

import struct
from fractions import Fraction

import cv2
import numpy as np
import pytest

from sample_robot import (
    CAMERA,
    COMMANDS,
    FRAMES_NS,
    FRAMES_S,
    STATES,
    camera,
    config,
    header,
    make,
    recording,
    row,
    sampled,
    scene,
    stream,
    went,
)
from sample_takes import ns, ticks, write_foreign
from tfp_core.bags import BagWriter, TakeInfo, message_definition
from tfp_core.bags.definitions import VIDEO_TYPES, types_from
from tfp_core.bags.quality import assess_take
from tfp_core.errors import TfpError
from tfp_training.cli import main
from tfp_training.data.loading import load_dataset, load_episode, observations_at

FOXGLOVE, FFMPEG = VIDEO_TYPES
SOURCES = {
    FOXGLOVE: "builtin_interfaces/Time timestamp\nstring frame_id\nuint8[] data\nstring format",
    FFMPEG: "std_msgs/Header header\nint32 width\nint32 height\nstring encoding\nuint64 pts\n"
    "uint8 flags\nbool is_bigendian\nuint8[] data",
}


def bag(tmp_path, name="bag", **streams):
    return write_foreign(tmp_path / name, "mcap", recording(**streams))


def compressed(t, form, data):
    message = make("sensor_msgs/CompressedImage", header(ns(t)), form, np.frombuffer(data, "u1"))
    return row(CAMERA, t, message)


@pytest.mark.parametrize(("bits", "stored"), [(10, "raw"), (12, "png")])
def test_a_camera_of_fewer_bits_is_named_and_its_key_restores_the_range(tmp_path, bits, stored):
    def frame(t):
        samples = scene(t)[..., 0].astype("<u2") << (bits - 8)
        if stored == "png":
            return compressed(t, "mono16; png compressed", cv2.imencode(".png", samples)[1])
        data = samples.view("u1").ravel()
        return row(
            CAMERA, t, make("sensor_msgs/Image", header(ns(t)), 24, 32, "mono16", 0, 64, data)
        )

    path = bag(tmp_path, camera=[frame(t) for t in FRAMES_S])
    [advice] = load_episode(path, config()).advice
    assert advice.startswith(f"{CAMERA}: uses only the low {bits} bits")
    assert assess_take(path).problems == [advice]
    episode = load_episode(path, config({"bits": bits}))
    np.testing.assert_array_equal(episode.images["front"][..., 1], sampled(scene)[..., 0])
    assert episode.advice == ()
    assert "turns white" in load_episode(path, config({"bits": 8})).advice[0]


@pytest.mark.parametrize("late_s", [0.15, 0.6])
def test_a_late_stamp_is_named_and_its_key_pairs_each_frame_with_its_capture(tmp_path, late_s):
    path = bag(tmp_path, camera=camera(late_s=late_s))
    [advice] = load_episode(path, config()).advice
    assert advice.startswith(CAMERA) and advice.endswith(f"stamp_offset_s to {late_s:.2f}")
    assert advice in assess_take(path).problems
    stated = config({"stamp_offset_s": late_s})
    episode = load_episode(path, stated)
    np.testing.assert_array_equal(episode.stamps_ns, FRAMES_NS)
    np.testing.assert_allclose(episode.states[::2], sampled(went)[::2], atol=1e-6)
    assert assess_take(path, stated).problems == []
    [live] = observations_at(path, stated, [{CAMERA: ns(2 + late_s), STATES: ns(2)}])
    assert live.stamp_ns == ns(2)


def delayed_camera(tmp_path, lag_s, seed=0):
    """Stamped on arrival, so that only the motion gives it away. The arm moves in bursts."""
    rng = np.random.default_rng(seed)
    times = np.cumsum(rng.uniform(0.3, 0.8, 20))
    stops = np.repeat(rng.uniform(-0.4, 0.4, (10, 4)), 2, axis=0) * [1, 1, 1, 0] + went(0.6)

    def pose(t):
        return np.array([np.interp(t, times, joint) for joint in stops.T])

    def noisy(t):
        return scene(t - lag_s, pose) + rng.integers(0, 3, (24, 32, 3), np.uint8)

    return bag(
        tmp_path,
        f"bag{seed}",
        camera=camera(noisy, times=ticks(20, 8)),
        states=stream(STATES, pose, times=ticks(50, 8)),
        commands=stream(COMMANDS, pose, times=ticks(50, 8)),
    )


def test_a_picture_that_moves_after_the_joints_is_named_until_its_lag_is_stated(tmp_path):
    path = delayed_camera(tmp_path, 0.4)
    [problem] = assess_take(path).problems
    assert problem.startswith(f"{CAMERA}: its picture moves 0.40 s after the joints")
    assert load_episode(path, config()).advice == (problem,)
    assert assess_take(path, config({"stamp_offset_s": 0.4})).advice == []


@pytest.mark.parametrize("lag_s", [0.04, 0.14])
def test_a_small_lag_shows_over_several_takes(tmp_path, capsys, caplog, lag_s):
    for seed in range(3):
        delayed_camera(tmp_path, lag_s, seed)
    main(["inspect", str(tmp_path)])
    load_dataset(tmp_path, config(), vet=True)
    for text in (capsys.readouterr().out, caplog.text):
        assert ("over 3 takes: its picture moves 0.14 s after" in text) == (lag_s > 0.1)
        assert ("stamp_offset_s" in text) == (lag_s > 0.1)


def video_take(path, kind, encoder, name, options, first=0):
    av = pytest.importorskip("av")
    codec = av.CodecContext.create(encoder, "w")
    codec.width, codec.height, codec.pix_fmt, codec.time_base = 32, 24, "yuv420p", Fraction(1, 20)
    codec.options = {"g": "10", "crf": "8", "threads": "1", "sc_threshold": "0", **options}
    packets = []
    for number, t in enumerate(FRAMES_S):
        frame = av.VideoFrame.from_ndarray(scene(t), "rgb24")
        frame.pts = number
        packets += codec.encode(frame)
    definition = message_definition(kind, SOURCES)
    types, rows = types_from(((kind, definition),)), recording(camera=[])
    for t, packet in list(zip(FRAMES_S, packets + codec.encode(), strict=True))[first:]:
        data, start = np.frombuffer(bytes(packet), "u1"), header(ns(FRAMES_S[packet.pts]))
        fields = (start, 32, 24, name, packet.pts, 0, False, data)
        message = types.types[kind](*(fields if kind == FFMPEG else (start.stamp, "", data, name)))
        rows.append((CAMERA, kind, ns(t), bytes(types.serialize_cdr(message, kind))))
    with BagWriter(path, TakeInfo(task="wave", source="imported")) as writer:
        for topic, own_kind, log_ns, data in sorted(rows, key=lambda one: one[2]):
            writer.add_topic(topic, own_kind, definition if own_kind == kind else None)
            writer.write(topic, log_ns, data)
    return path


@pytest.mark.parametrize(
    ("kind", "encoder", "name", "options"),
    [
        (FOXGLOVE, "libx264", "h264", {"tune": "zerolatency"}),
        (FFMPEG, "libx264", "libx264", {"bf": "1"}),
        (FOXGLOVE, "libvpx-vp9", "vp9", {"lag-in-frames": "0", "b": "0", "deadline": "realtime"}),
    ],
)
def test_video_is_decoded_and_each_picture_keeps_its_stamp(tmp_path, kind, encoder, name, options):
    path = video_take(tmp_path / "take", kind, encoder, name, options)
    episode = load_episode(path, config())
    np.testing.assert_array_equal(episode.stamps_ns, FRAMES_NS)
    assert (
        np.abs(episode.images["front"].astype(int) - sampled(scene)).mean(axis=(1, 2, 3)).max() < 3
    )
    assert (episode.warnings, assess_take(path).streams[0].size) == ((), (32, 24))


def test_video_starts_at_its_first_key_frame_and_an_unknown_codec_is_named(tmp_path):
    options = {"tune": "zerolatency"}
    episode = load_episode(
        video_take(tmp_path / "a", FOXGLOVE, "libx264", "h264", options, 3), config()
    )
    np.testing.assert_array_equal(episode.stamps_ns, FRAMES_NS[10:])
    assert episode.warnings[0].startswith(f"{CAMERA}: 7 left out")
    with pytest.raises(TfpError, match=f"{CAMERA}: is 'theora' video"):
        load_episode(video_take(tmp_path / "b", FOXGLOVE, "libx264", "theora", options), config())


def rvl(depth_mm):
    """For a picture whose only zeros are at its start."""
    readings = depth_mm[depth_mm > 0].astype(int)
    steps = np.diff(readings, prepend=0)
    nibbles = []
    for number in (depth_mm.size - len(readings), len(readings), *(abs(steps) * 2 - (steps < 0))):
        while number > 7:
            nibbles.append(number & 7 | 8)
            number >>= 3
        nibbles.append(number)
    words = np.reshape(nibbles + [0] * (-len(nibbles) % 8), (-1, 8)) @ 16 ** np.arange(7, -1, -1)
    return struct.pack("<II", *depth_mm.shape[::-1]) + words.astype("<u4").tobytes()


def test_rvl_depth_gives_the_same_grey_as_png(tmp_path):
    def depth_mm(t):
        depth = 4000 - 14 * scene(t)[..., 0].astype(np.uint16)
        depth[0] = 0
        return depth

    truth = np.rint(sampled(depth_mm, FRAMES_S[:8]) * 255.0 / 5000)
    for name, encode in (("rvl", rvl), ("png", lambda d: cv2.imencode(".png", d)[1].tobytes())):
        form = f"16UC1; compressedDepth {name}"
        frames = [compressed(t, form, bytes(12) + encode(depth_mm(t))) for t in FRAMES_S[:8]]
        episode = load_episode(bag(tmp_path, name, camera=frames), config())
        np.testing.assert_allclose(episode.images["front"][..., 0], truth, atol=1)
        assert episode.advice == ()
