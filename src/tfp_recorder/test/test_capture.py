"""Takes, losses and live warnings, without ROS."""

import errno
import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from patience import wait_for
from tfp_core.bags import Bag, BagWriter, TakeInfo, find_bags
from tfp_core.bags.definitions import IMAGE, JOINT_STATE
from tfp_core.bags.encode import encode_image, encode_joint_state
from tfp_core.bags.quality import assess_take
from tfp_core.config import load_config
from tfp_core.errors import TfpError
from tfp_core.sensing.images import decode_image
from tfp_core.sensing.stamps import stamp_ns, to_ns
from tfp_recorder.capture.health import Health
from tfp_recorder.capture.recorder import Recorder
from tfp_recorder.capture.topics import StoredTopic, compressing
from tfp_ros.arrival import Arrival
from tfp_ros.losses import SequenceGaps, missing_by_rhythm
from tfp_ros.take_folder import TakeFolder

CONFIG = load_config("tea_steeping")
STATIC, WRIST = (camera.topic for camera in CONFIG.cameras)
EPOCH_NS = 1_800_000_000 * 10**9
TOPICS = {
    STATIC: StoredTopic(STATIC, IMAGE),
    WRIST: StoredTopic(WRIST, IMAGE),
    "joint_states": StoredTopic("joint_states", JOINT_STATE),
    "latched": StoredTopic("latched", JOINT_STATE, latched=True),
}


def message(topic, time_s, shade=None, size=(8, 8), offset_s=0.0):
    log_ns = EPOCH_NS + to_ns(time_s)
    stamp = log_ns + to_ns(offset_s)
    if topic not in (STATIC, WRIST):
        return Arrival(topic, log_ns, encode_joint_state(stamp, CONFIG.robot.joints, [0] * 7))
    shade = round(time_s * 100) % 256 if shade is None else shade
    return Arrival(topic, log_ns, encode_image(stamp, np.full((*size, 3), shade, np.uint8), "lens"))


def make_recorder(folder, topics=TOPICS, task=CONFIG.name, **options):
    info = TakeInfo.for_task(CONFIG, origin="real", source="teleop")
    options = {"queue_bytes": 10**8, "min_free_bytes": 0, **options}
    return Recorder(TakeFolder(folder, task), info, topics, **options)


def record(recorder):
    path = recorder.start(EPOCH_NS)
    recorder.receive(message("joint_states", n / 10) for n in range(5))
    return path


def test_a_take_holds_what_came_after_its_start_and_the_latched_values(tmp_path):
    recorder = make_recorder(tmp_path)
    recorder.receive([message("latched", -9), message("latched", -5), message("joint_states", -1)])
    record(recorder)
    recorder.take.markers_ns.append(EPOCH_NS + 7)
    with Bag(recorder.save("failure")) as bag:
        first, *rest = bag.messages()
        assert (first.log_time_ns, first.data) == (EPOCH_NS, message("latched", -5).data)
        assert [m.data for m in rest] == [message("joint_states", n / 10).data for n in range(5)]
        assert bag.complete and bag.take.outcome == "failure" and not bag.take.lost
        assert [(e.name, e.stamp_ns) for e in bag.take.events] == [("marker", EPOCH_NS + 7)]


def test_discard_can_be_undone_and_numbers_are_never_reused(tmp_path):
    recorder = make_recorder(tmp_path)
    first = record(recorder)
    recorder.save("success")
    second = record(recorder)
    recorder.discard()
    assert find_bags([tmp_path]) == [first]
    later = make_recorder(tmp_path)
    assert record(later).name == "tea_steeping_0003"
    later.discard()

    assert recorder.undo() == second and recorder.state == "unjudged"
    recorder.save("success")
    assert assess_take(second).outcome == "success"
    recorder.discard()
    assert recorder.undo() == second and recorder.state == "idle"
    for refused in (recorder.undo, lambda: recorder.save("failure")):
        with pytest.raises(TfpError, match="No take"):
            refused()


def test_undo_does_not_replace_a_take_that_has_taken_the_name(tmp_path):
    recorder = make_recorder(tmp_path)
    path = record(recorder)
    recorder.discard()
    path.mkdir()
    (path / "theirs").touch()
    assert recorder.undo() != path and (path / "theirs").exists()


@pytest.mark.parametrize("task", ["../out", "/tmp/out", "a/b", "..", ".hidden", "", "a\n", "*"])
def test_a_task_name_cannot_leave_the_folder(tmp_path, task):
    with pytest.raises(TfpError, match="may hold only"):
        make_recorder(tmp_path / "takes", task=task).start(EPOCH_NS)
    assert [path.name for path in tmp_path.rglob("*")] == ["takes"]


def test_a_slow_disk_costs_frames_not_memory_and_every_one_is_counted(tmp_path):
    disk_ready = threading.Event()

    class SlowBag(BagWriter):
        def write(self, *arguments):
            disk_ready.wait()
            super().write(*arguments)

    recorder = make_recorder(tmp_path, queue_bytes=10**7, open_bag=SlowBag)
    recorder.start(EPOCH_NS)
    for n in range(30):
        recorder.receive(message(t, n / 30, size=(480, 640)) for t in (STATIC, WRIST))
        recorder.receive([message("joint_states", n / 30)._replace(lost_before=3 * (n == 7))])
    assert 0.8 < recorder.take.writer.backlog <= 1
    disk_ready.set()
    with Bag(recorder.save("success")) as bag:
        assert bag.take.lost == {STATIC: 25, WRIST: 26, "joint_states": 3}
        counts = {topic: info.count for topic, info in bag.topics.items()}
        assert counts == {f"/{STATIC}": 5, f"/{WRIST}": 4, "/joint_states": 30}


def test_no_take_starts_below_the_floor_and_one_stops_before_the_disk_is_full(tmp_path):
    recorder = make_recorder(tmp_path, min_free_bytes=10**9)
    recorder.folder.free_bytes = lambda: 2 * 10**9
    path = record(recorder)
    recorder.folder.free_bytes = lambda: 5 * 10**7
    recorder.watch(0)
    with pytest.raises(TfpError, match=r"the disk is full \(50 MB left\)"):
        recorder.save("success")
    with pytest.raises(TfpError, match=r"only 0\.05 GB are free"):
        recorder.start(EPOCH_NS)
    with Bag(path) as bag:
        assert not bag.complete and len(list(bag.messages())) == 5
    assert recorder.folder.takes() == [path]


def test_a_no_space_error_stops_the_take_with_the_reason(tmp_path, monkeypatch):
    def no_space(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    recorder = make_recorder(tmp_path)
    path = record(recorder)
    recorder.watch(0)
    wait_for(lambda: assess_take(path).topics, "the first messages to reach the file")
    monkeypatch.setattr("mcap.writer.Writer.add_message", no_space)
    recorder.receive([message("joint_states", 1)])
    wait_for(lambda: recorder.take.writer.failure, "the failure")
    recorder.watch(1)
    assert recorder.take is None and "the disk is full" in recorder.problem
    with Bag(path) as bag:
        assert not bag.complete and len(list(bag.messages())) == 5
    monkeypatch.setattr("mcap.writer.Writer.start", no_space)
    with pytest.raises(TfpError, match="cannot hold a new take: No space"):
        recorder.start(EPOCH_NS)
    assert recorder.folder.takes() == [path]
    monkeypatch.undo()
    record(recorder)
    assert assess_take(recorder.save("success")).complete


@pytest.mark.parametrize(("codec", "error"), [("jpeg", 2), ("png", 0)])
def test_compression_keeps_stamp_and_colour_and_counts_a_broken_frame(tmp_path, codec, error):
    recorder = make_recorder(tmp_path, {STATIC: compressing(STATIC, codec, 90)})
    recorder.start(EPOCH_NS)
    frame = message(STATIC, 0, shade=(200, 30, 60), offset_s=-0.04)
    recorder.receive([frame._replace(data=frame.data[:60]), frame])
    with Bag(recorder.save("success")) as bag:
        (image,) = map(bag.decode, bag.messages([bag.resolve(STATIC)]))
        assert bag.take.lost == {f"{STATIC}/compressed": 1}
    assert (stamp_ns(image.header.stamp), image.header.frame_id) == (EPOCH_NS - 40_000_000, "lens")
    assert np.abs(decode_image(image).astype(int) - (200, 30, 60)).max() <= error


@given(st.sets(st.integers(1, 60), min_size=1))
def test_every_hole_in_a_publisher_s_numbers_is_counted(numbers):
    gaps = SequenceGaps(lambda: ["camera"])
    missing = sum(gaps.missing_before(number) for number in sorted(numbers))
    assert missing == max(numbers) - min(numbers) + 1 - len(numbers)


def test_a_second_or_restarted_publisher_is_not_a_loss():
    publishers = ["policy", "console"]
    gaps = SequenceGaps(lambda: publishers)
    assert [gaps.missing_before(n) for n in (3, 40, 4, 41, 7)] == [0, 0, 0, 0, 2]
    publishers[:] = ["new console"]
    assert [gaps.missing_before(n) for n in (12, 13, 15)] == [0, 0, 1]


def test_without_numbers_an_overflow_is_estimated_from_the_rhythm():
    assert missing_by_rhythm([0, 1000, 1033, 1090, 1100, 1133, 1166]) == [29, 0, 0, 0, 0, 0]


def watch(wrist, rate_hz=30, simulated=False):
    """Reports after two seconds in which the wrist camera sends `wrist(time_s)`."""
    health = Health(CONFIG, simulated)
    for time_s in np.arange(0, 2, 1 / rate_hz):
        for topic in health.topics:
            if arrival := wrist(time_s) if topic == WRIST else message(topic, time_s):
                health.add(arrival, time_s)
    return {report.topic: report for report in health.report(2.0)}


def test_the_rate_is_the_true_one():
    for report in watch(lambda t: message(WRIST, t), rate_hz=17).values():
        assert (report.rate_hz, report.age_s) == pytest.approx((17, 1 / 17))
        assert not report.warnings


@pytest.mark.parametrize(
    ("wrist", "expected"),
    [
        (lambda t: None, {"silent": "nothing has arrived"}),
        (lambda t: t < 1.41 and message(WRIST, t), {"silent": "silent for 0.6 s"}),
        (lambda t: not 1.01 < t < 1.39 and message(WRIST, t), {"gap": "gap of 0.40 s"}),
        (lambda t: message(WRIST, t, 7 if t > 1.49 else None), {"frozen": "15 identical"}),
        (lambda t: message(WRIST, t, offset_s=0.6), {"offset": "0.60 s ahead of"}),
        (lambda t: message(WRIST, t, offset_s=-0.6), {"offset": "0.60 s behind", "skew": "0.60"}),
        (lambda t: t < 1.71 and message(WRIST, t), {"skew": f"0.27 s behind {STATIC}"}),
        (lambda t: message(WRIST, round(t, 1)), {"stamp": "repeats"}),
    ],
)
def test_a_fault_is_named_on_its_own_stream(wrist, expected):
    reports = watch(wrist)
    warnings = reports.pop(WRIST).warnings
    assert warnings.keys() == expected.keys()
    assert all(expected[kind] in text for kind, text in warnings.items())
    assert not any(report.warnings for report in reports.values())


def test_a_still_simulated_scene_is_not_a_frozen_camera():
    assert not watch(lambda t: message(WRIST, t, 7), simulated=True)[WRIST].warnings
