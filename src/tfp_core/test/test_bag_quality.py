import numpy as np
import pytest

from sample_takes import (
    COMMANDS,
    CONFIG,
    STATES,
    STATIC,
    WRIST,
    frames,
    joints,
    messages,
    ns,
    picture,
    pose,
    ticks,
    write_foreign,
    write_take,
)
from tfp_core.bags.annotations import set_outcome
from tfp_core.bags.quality import assess_take


def assess(tmp_path, rows=None, config=None, **take):
    return assess_take(write_take(tmp_path / "take", rows, **take), config)


def markers(*seconds):
    return [{"name": "marker", "stamp_ns": ns(t)} for t in seconds]


def test_a_good_take_has_no_problems(tmp_path):
    report = assess(tmp_path, config=CONFIG)
    assert (report.problems, report.redo, report.duration_s) == ([], False, 6.0)
    assert [stream.rate_hz for stream in report.streams] == [10, 10, 50, 50]


def test_a_slow_camera_shows_its_true_rate_and_the_hold_stays_three_seconds(tmp_path):
    report = assess(tmp_path, messages(static=frames(STATIC, ticks(17))), events=markers(1.5, 4.5))
    assert report.streams[0].rate_hz == pytest.approx(17)
    assert report.streams[1].skew_s == pytest.approx(0.094, abs=0.001)
    assert (report.holds_s, report.holds.source, report.redo) == ((3.0,), "markers", False)


@pytest.mark.parametrize(
    ("wrist", "reason"),
    [
        (frames(WRIST, [t for t in ticks(10) if not 2 < t < 3]), "a gap of 1.00 s at 2.0 s"),
        (frames(WRIST, ticks(10, 3)), "a gap of 3.00 s at 3.0 s"),
        (frames(WRIST, ticks(10), lambda t: ns(t + 0.6)), "its stamps are 0.60 s ahead of"),
        (frames(WRIST, ticks(10), lambda t: ns(t - 0.6)), "its stamps are 0.60 s behind"),
        (
            frames(WRIST, ticks(10), draw=lambda t: picture(min(t, 4))),
            "the picture is frozen for 2",
        ),
        (frames(WRIST, ticks(10), lambda t: 0), "has no usable stamps"),
        ([], "has no messages"),
    ],
)
def test_a_faulty_camera_is_named_and_no_other(tmp_path, wrist, reason):
    report = assess(tmp_path, messages(wrist=wrist))
    assert any(text.startswith(f"{WRIST}: {reason}") for text in report.reasons), report.reasons
    assert all(text.startswith(WRIST) for text in report.problems), report.problems


def test_a_simulated_picture_is_frozen_only_if_the_arm_moves(tmp_path):
    def stuck(start_s, end_s):
        wrist = frames(
            WRIST, ticks(10), draw=lambda t: picture(start_s if start_s < t < end_s else t)
        )
        return assess(tmp_path / str(start_s), messages(wrist=wrist), origin="simulated").redo

    assert (stuck(1.5, 4.5), stuck(0.5, 1.5)) == (False, True)


def test_a_simulated_arm_may_move_a_little_out_of_view(tmp_path):
    wrist = frames(WRIST, ticks(10), draw=lambda t: picture(max(t, 0.9)))
    assert assess(tmp_path, messages(wrist=wrist), origin="simulated").problems == []


def test_a_camera_that_another_recorder_found_late_is_only_noted(tmp_path):
    rows = messages(wrist=frames(WRIST, ticks(10)[8:]))
    report = assess_take(write_foreign(tmp_path / "bag", "mcap", rows))
    assert (report.problems, report.redo) == ([f"{WRIST}: a gap of 0.80 s at 0.0 s"], False)
    assert assess(tmp_path, rows).redo


def test_few_lost_messages_are_noted_and_many_spoil_the_take(tmp_path):
    report = assess(tmp_path, lost={"joint_states": 2, WRIST: 20})
    assert f"{STATES}: the recorder lost 2 of 303 messages" in report.problems
    assert report.reasons == [f"{WRIST}: the recorder lost 20 of 81 messages"]


@pytest.mark.parametrize(
    ("take", "source", "seconds", "redo"),
    [
        ({"quantities_s": {"immersion": 3.6}, "events": markers(1, 4)}, "simulator", [3.6], True),
        ({"quantities_s": {"immersion": float("nan")}}, "simulator", [], True),
        ({"events": markers(1, 3.4)}, "markers", [2.4], True),
        ({"events": markers(1.4)}, "markers", [3.15], False),
        ({"events": markers(1, 4, 5), "holds_s": [3, 1]}, "markers", [3, 1], False),
        ({}, "stillness", [3.2], False),
    ],
)
def test_holds_come_from_the_best_evidence(tmp_path, take, source, seconds, redo):
    path = write_take(tmp_path / "take", **take)
    report = assess_take(path)
    assert (report.holds.source, report.redo) == (source, redo)
    assert report.holds_s == pytest.approx(seconds, abs=0.06)


def test_a_hold_is_found_through_tremor_and_after_a_longer_idle_start(tmp_path):
    rng, times = np.random.default_rng(0), ticks(50, 11)
    shaky = joints(COMMANDS, times, move=lambda t: pose(t - 5, 2.5) + rng.normal(0, 0.005, 2))
    assert assess(tmp_path, messages(11, commands=shaky)).holds_s == pytest.approx([2.6], abs=0.1)


def test_a_later_verdict_replaces_the_recorded_one(tmp_path):
    set_outcome(write_take(tmp_path / "take"), "failure")
    assert assess_take(tmp_path / "take").reasons == ["it is marked as a failure"]
