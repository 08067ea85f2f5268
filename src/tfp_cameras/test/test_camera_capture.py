import os
from collections import Counter
from pathlib import Path

import pytest

from camera_doubles import OneFrameThen, picture
from tfp_cameras import health
from tfp_cameras.capture import Capture
from tfp_cameras.worker import Worker
from tfp_core.errors import TfpError
from tfp_core.sensing.stamps import to_ns
from tfp_ros.cameras import CameraSection, Frame


class Bench:
    """A camera whose state is a function of simulated time: ok, silent or missing."""

    def __init__(self, state, **settings):
        self.state = state
        self.now_s = 0.0
        self.resets = []
        self.open = 0
        self.published = []
        section = CameraSection(kind="realsense", **settings)
        self.capture = Capture("static", section, self.start, self.now_s)

    def start(self, reset):
        self.resets.append(reset)
        self.open += 1
        assert self.open == 1
        return self

    def stop(self):
        self.open -= 1

    def receive(self, timeout_s):
        state = self.state(self)
        if state == "missing":
            raise TfpError("no RealSense camera is connected.")
        now_ns = to_ns(100 + self.now_s)
        return Frame(picture(0), now_ns, now_ns) if state == "ok" else None

    def run(self, until_s, delay_s=0.0):
        while self.now_s < until_s:
            self.now_s += 0.05
            frame = self.capture.receive(0.05)
            if frame and self.capture.accept(frame, frame.arrival_ns + to_ns(delay_s), self.now_s):
                self.published.append(self.now_s)
            self.capture.supervise(self.now_s)


def test_a_camera_missing_at_the_start_is_an_error_at_once():
    with pytest.raises(TfpError, match="Camera 'static': no RealSense"):
        Bench(lambda bench: "missing").run(0.01)


def test_a_camera_that_is_plugged_back_in_resumes_every_time():
    bench = Bench(lambda bench: "missing" if bench.now_s % 20 > 5 else "ok")
    bench.run(10)
    assert "no RealSense" in bench.capture.problem
    bench.run(62)
    assert bench.published[-1] == bench.now_s
    assert (bench.capture.problem, bench.capture.counts["reconnections"]) == ("", 3)
    assert not any(bench.resets)


def test_reconnection_is_bounded():
    bench = Bench(lambda bench: "missing" if bench.now_s > 1 else "ok", reconnect_s=5)
    with pytest.raises(TfpError, match="did not come back within 5 s: no RealSense"):
        bench.run(100)
    assert 6 <= bench.now_s < 7
    assert bench.open == 0


def test_a_stall_is_noticed_within_a_second_or_so():
    bench = Bench(lambda bench: "silent" if bench.now_s > 1 else "ok")
    bench.run(2.1)
    assert "no frames" in bench.capture.problem


def test_a_listed_but_silent_camera_is_mended_by_a_reset():
    bench = Bench(lambda bench: "ok" if any(bench.resets) else "silent")
    bench.run(30)
    assert bench.resets == [False, True]
    assert bench.published


def test_there_is_one_reset_and_then_a_request_to_replug():
    bench = Bench(lambda bench: "silent", reconnect_s=60)
    with pytest.raises(TfpError, match="Plug it in again"):
        bench.run(200)
    assert sum(bench.resets) == 1


def test_frames_that_waited_are_dropped_without_reconnecting():
    bench = Bench(lambda bench: "ok")
    bench.run(3, delay_s=0.5)
    assert (bench.published, bench.resets) == ([], [False])
    assert "overloaded" in health.warnings(bench.capture.counts, 30, 30)[0]


def test_a_slow_camera_is_reported_at_its_true_rate():
    assert health.warnings(Counter(captured=29), 29, 30) == []
    assert "17 Hz, not 30" in health.warnings(Counter(captured=17), 17, 30)[0]


@pytest.fixture
def failing_worker(monkeypatch):
    """Starts a real child process, and gives it with its id once its one frame has come."""
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent), prepend=os.pathsep)

    def start(fault):
        worker = Worker(OneFrameThen, CameraSection(kind="realsense", device=fault), False)
        frame = worker.receive(60)
        assert (frame.rgb == picture(7)).all()
        return worker, frame.arrival_ns

    return start


def test_a_library_that_hangs_is_killed(failing_worker):
    worker, pid = failing_worker("hang")
    assert worker.receive(0.1) is None
    worker.stop(patience_s=0.1)
    assert not Path(f"/proc/{pid}").exists()


@pytest.mark.parametrize(("fault", "message"), [("crash", "crashed"), ("unplug", "unplugged")])
def test_what_ends_the_child_reaches_the_parent(failing_worker, fault, message):
    worker, _ = failing_worker(fault)
    with pytest.raises(TfpError, match=message):
        worker.receive(60)
    worker.stop()
