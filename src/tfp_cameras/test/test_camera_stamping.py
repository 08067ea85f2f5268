from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tfp_cameras.stamping import Stamper

MS = 1_000_000
START = 1_800_000_000_000 * MS
CAPTURES = [START + 33 * MS * n for n in range(90)]


def test_sound_capture_times_are_the_stamps_however_late_frames_arrive():
    stamper = Stamper(0.25, offset_s=-0.02)
    arrivals = [t + (40 + 25 * (n % 2)) * MS for n, t in enumerate(CAPTURES)]
    assert list(map(stamper.stamp, CAPTURES, arrivals)) == [t - 20 * MS for t in CAPTURES]


@pytest.mark.parametrize("error_ms", [-4_294_967, -1000, 800, 3700])
def test_a_clock_glitch_and_its_recovery_leave_no_trace(error_ms):
    stamper = Stamper(0.25)
    claimed = [t + error_ms * MS * (30 <= n < 60) for n, t in enumerate(CAPTURES)]
    assert list(map(stamper.stamp, claimed, [t + 44 * MS for t in CAPTURES])) == CAPTURES
    assert stamper.counts == {"captured": 60, "wrong_capture_time": 30}


def test_without_capture_times_arrival_is_used_and_counted():
    stamper = Stamper(0.25)
    assert [stamper.stamp(None, t) for t in CAPTURES] == CAPTURES
    assert stamper.counts == {"no_capture_time": 90}


def test_a_repeated_frame_never_passes_for_a_new_one():
    stamper = Stamper(0.25)
    assert [stamper.stamp(START, t) for t in CAPTURES] == [START] + [None] * 89


def test_setting_the_host_clock_back_does_not_silence_the_camera():
    stamper = Stamper(0.25)
    stamper.stamp(START, START + 40 * MS)
    earlier = START - 3_600_000 * MS
    assert stamper.stamp(earlier, earlier + 40 * MS) == earlier


@given(st.lists(st.tuples(st.integers(1, 200), st.none() | st.integers(-2000, 2000)), max_size=60))
def test_stamps_always_advance_and_lie_shortly_before_arrival(frames):
    stamper = Stamper(0.25)
    arrival = START
    stamps = []
    for gap_ms, age_ms in frames:
        arrival += gap_ms * MS
        stamp = stamper.stamp(None if age_ms is None else arrival - age_ms * MS, arrival)
        if stamp is not None:
            assert 0 <= arrival - stamp <= 250 * MS
            stamps.append(stamp)
    assert all(a < b for a, b in pairwise(stamps))
    assert stamper.counts.total() == len(frames)
