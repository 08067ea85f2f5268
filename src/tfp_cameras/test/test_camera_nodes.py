"""The installed executables over real DDS. The RealSense one plays a recording."""

import os
import signal
import subprocess
import time
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
import rclpy
from ament_index_python import get_package_prefix
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.executors import SingleThreadedExecutor
from sensor_msgs.msg import CompressedImage, Image

from camera_doubles import READOUT_LAG_US, SIZE, picture, record_realsense
from tfp_core.bags.encode import encode_compressed, encode_image
from tfp_core.errors import TfpError
from tfp_core.sensing.images import decode_image
from tfp_core.sensing.stamps import stamp_ns
from tfp_ros.cameras import CameraSection, check_device, open_source

FRAMES = 15
HARDWARE_CLOCK_FRAME = 9


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    """A recording, and the true capture time of each frame in it."""
    rs = pytest.importorskip("pyrealsense2", exc_type=ImportError)
    start_ms = time.time_ns() // 10**6 - 10_000
    times = [(start_ms + 33 * n, rs.timestamp_domain.global_time) for n in range(FRAMES)]
    captures_ns = [(ms * 1000 - READOUT_LAG_US) * 1000 for ms, _ in times]
    times[HARDWARE_CLOCK_FRAME] = (123.0, rs.timestamp_domain.hardware_clock)
    path = tmp_path_factory.mktemp("realsense") / "clip.db3"
    record_realsense(rs, path, times)
    return path, captures_ns


class Graph:
    def __init__(self, context):
        self.node = rclpy.create_node("camera_test", context=context)
        self.executor = SingleThreadedExecutor(context=context)
        self.executor.add_node(self.node)
        self.processes = []

    def start(self, executable, **parameters):
        program = Path(get_package_prefix("tfp_cameras"), "lib/tfp_cameras", executable)
        flags = [word for key, value in parameters.items() for word in ("-p", f"{key}:={value}")]
        command = [program, "--ros-args", *flags]
        self.processes.append(subprocess.Popen(command, stderr=subprocess.PIPE, text=True))
        return self.processes[-1]

    def collect(self, message_type, topic):
        messages = []
        self.node.create_subscription(message_type, topic, messages.append, 100)
        return messages

    def until(self, condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline
            for process in self.processes:
                assert process.poll() is None, process.stderr.read()
            self.executor.spin_once(timeout_sec=0.05)


@pytest.fixture
def graph():
    context = rclpy.Context()
    rclpy.init(context=context)
    graph = Graph(context)
    yield graph
    for process in graph.processes:
        process.terminate()
        process.communicate(timeout=60)
    graph.node.destroy_node()
    context.shutdown()


def test_pyrealsense2_gives_pixels_and_mid_exposure_times_of_a_recording(clip):
    path, captures_ns = clip
    source = open_source(CameraSection(kind="realsense", device=str(path), size=SIZE), reset=False)
    frames = {}
    deadline = time.monotonic() + 60
    while not {0, 1, HARDWARE_CLOCK_FRAME} <= frames.keys():
        assert time.monotonic() < deadline
        if frame := source.read():
            frames[int(frame.rgb[0, 0, 0])] = frame
    source.close()
    assert frames.pop(HARDWARE_CLOCK_FRAME).capture_ns is None
    for number, frame in frames.items():
        assert (frame.rgb == picture(number)).all()
        assert frame.capture_ns == captures_ns[number]


def test_a_mode_that_the_realsense_lacks_is_refused_with_those_it_has(clip):
    with pytest.raises(TfpError, match=r"no colour stream of 640x480 .* one of: 64x48 at 30 Hz"):
        check_device("static", CameraSection(kind="realsense", device=str(clip[0])))


def test_the_node_publishes_a_recording_and_distrusts_its_old_times(clip, graph):
    images = graph.collect(Image, "static/image_raw")
    reports = graph.collect(DiagnosticArray, "/diagnostics")
    started_ns = time.time_ns()
    node = graph.start(
        "camera", camera="static", topic="static/image_raw", device=clip[0], size=list(SIZE)
    )
    graph.until(lambda: any("times are wrong" in r.status[0].message for r in reports))
    graph.until(lambda: len(images) > FRAMES)
    stamps = [started_ns, *(stamp_ns(image.header.stamp) for image in images), time.time_ns()]
    assert all(a < b for a, b in pairwise(stamps))
    for rgb in map(decode_image, images):
        assert (rgb == picture(rgb[0, 0, 0])).all()
    assert images[0].header.frame_id == "static_optical_frame"

    (worker,) = Path(f"/proc/{node.pid}/task/{node.pid}/children").read_text().split()
    os.kill(int(worker), signal.SIGKILL)
    graph.until(lambda: reports[-1].status[0].values[-1].value == "1")
    assert reports[-1].status[0].values[-1].key == "reconnections"

    node.send_signal(signal.SIGINT)
    errors = node.communicate(timeout=60)[1]
    assert node.returncode == 0
    assert "The camera is back" in errors and "Traceback" not in errors


def test_the_node_publishes_capture_times_as_jpeg(clip, graph):
    path, captures_ns = clip
    images = graph.collect(CompressedImage, "jpeg")
    # The recording is old, so its times are believed only with a generous `max_age_s`.
    settings = {"size": list(SIZE), "max_age_s": 3600, "stamp_offset_s": -0.5}
    graph.start("camera", topic="jpeg", compressed=True, device=path, **settings)
    graph.until(lambda: images)
    rgb = decode_image(images[0]).astype(int)
    assert np.abs(rgb[..., 1:] - (200, 20)).max() <= 3
    capture_ns = stamp_ns(images[0].header.stamp) + 500_000_000
    if abs(rgb[0, 0, 0] - HARDWARE_CLOCK_FRAME) > 2:
        assert capture_ns in captures_ns
    else:  # After slow discovery, the first to arrive can be the one with an estimated stamp.
        assert capture_ns < time.time_ns() - 10 * 10**9


def test_a_missing_device_ends_the_node_with_one_message(graph, tmp_path):
    node = graph.start("camera", camera="wrist", kind="usb", device=tmp_path / "video0")
    errors = node.communicate(timeout=60)[1]
    assert node.returncode == 2
    assert f"Error: Camera 'wrist': {tmp_path}/video0 does not exist" in errors
    assert "Traceback" not in errors


@pytest.mark.parametrize("source", ["other/image_raw", "other/image_raw/compressed"])
def test_the_relay_moves_an_external_camera_onto_the_tasks_topic(graph, source):
    images = graph.collect(Image, "wrist")
    graph.start("relay", kind="external", device=source, topic="wrist", stamp_offset_s=-0.6)
    if source.endswith("compressed"):
        message_type = CompressedImage
        data = encode_compressed(5 * 10**9, picture(3), "png")
    else:
        message_type = Image
        data = encode_image(5 * 10**9, picture(3))
    publisher = graph.node.create_publisher(message_type, source, 1)
    graph.node.create_timer(0.05, lambda: publisher.publish(data))
    graph.until(lambda: images)
    assert stamp_ns(images[0].header.stamp) == 4_400_000_000
    assert (decode_image(images[0]) == picture(3)).all()
