from itertools import accumulate, pairwise
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sample_takes import ns, ticks
from tfp_core.bags.encode import encode_joint_state
from tfp_core.errors import TfpError
from tfp_core.sensing.align import Aligner, latest_at_or_before
from tfp_core.sensing.intervals import interval_s, pick_queries
from tfp_core.sensing.joints import gather_joints
from tfp_core.sensing.stamps import StampGuard, bag_clock_ns, cdr_stamp_ns


def test_intervals_are_exact_differences_of_epoch_stamps():
    assert interval_s(None, ns(5)) == 0.1
    assert interval_s(ns(0), ns(0) + 33_333_333) == 0.033333333
    assert cdr_stamp_ns(encode_joint_state(ns(0) + 1, ["a"], [0.0])) == ns(0) + 1


def test_bad_stamps_are_counted_and_never_block_good_ones():
    guard = StampGuard()
    stamps = [0, ns(1), ns(1), ns(0.5), ns(3600), ns(1.1)]
    assert [guard.admit(s, ns(1.05)) for s in stamps] == [False, True, False, False, False, True]
    assert guard.rejected == {"zero": 1, "repeated": 1, "backward": 1, "future": 1}


def test_a_second_of_glitched_stamps_is_counted_once():
    guard, times = StampGuard(), ticks(30, 4)
    stamps = [ns(t - 1 if 1.5 <= t < 2.5 else t) for t in times]
    taken = [s for s, t in zip(stamps, times, strict=True) if guard.admit(s, ns(t))]
    intervals = [interval_s(*pair) for pair in pairwise(taken)]
    assert min(intervals) > 0
    assert sum(intervals) == pytest.approx(4.0)


def test_a_bags_neighbours_expose_a_future_stamp_whatever_its_log_clock():
    stamps = [ns(t) for t in ticks(10)]
    logs = [stamp + 287 * 86_400 * 10**9 for stamp in stamps]
    stamps[0] += 10**9
    stamps[30] += 10**12
    guard, clock = StampGuard(), bag_clock_ns(stamps, logs)
    refused = [i for i, stamp in enumerate(stamps) if not guard.admit(stamp, int(clock[i]))]
    assert refused == [0, 30]


@pytest.mark.parametrize(
    ("rate_hz", "expected_s"), [(30, 0.1), (10, 0.1), (17, 2 / 17), (7, 1 / 7)]
)
def test_queries_come_about_once_a_period(rate_hz, expected_s):
    stamps = [ns(t + 0.002 * (-1) ** i) for i, t in enumerate(ticks(rate_hz))]
    picked = [stamps[i] for i in pick_queries(stamps, 0.1)]
    assert all(interval_s(*p) == pytest.approx(expected_s, abs=0.005) for p in pairwise(picked))


gaps = st.lists(st.integers(1, 60_000_000), min_size=1, max_size=15)


@given(gaps, gaps)
def test_live_pairing_is_the_offline_rule(frame_gaps, joint_gaps):
    frames, joints = list(accumulate(frame_gaps)), list(accumulate(joint_gaps))
    aligner = Aligner(["camera", "joints"], max_skew_s=0.02)
    for topic, stamps in (("camera", frames), ("joints", joints)):
        for stamp in stamps:
            aligner.add(topic, stamp, stamp)
    recent = [frame for frame in frames if frames[-1] - frame <= 20_000_000]
    pairs = [(f, j) for f in recent for j in joints if 0 <= f - j <= 20_000_000]
    found = aligner.newest()
    assert (found and tuple(found.messages.values())) == max(pairs, default=None)
    if found:
        assert joints[latest_at_or_before(joints, found.stamp_ns, 20_000_000)] == max(pairs)[1]
        assert aligner.newest(found.stamp_ns + 1) is None


def test_a_partner_is_awaited_only_when_one_is_due():
    aligner = Aligner(["static", "wrist"], max_skew_s=0.2)
    for t in (0.0, 0.1):
        aligner.add("wrist", ns(t), None)
    assert aligner.in_flight(ns(0.2)) == ["wrist"]
    assert aligner.in_flight(ns(0.14)) == []


def test_joints_match_by_name_across_topics():
    arm = SimpleNamespace(name=["b", "extra", "a"], position=[2.0, 9.0, 1.0])
    hand = SimpleNamespace(name=["grip"], position=[0.5])
    assert gather_joints(["a", "b", "grip"], {"arm": arm, "hand": hand}).tolist() == [1, 2, 0.5]
    with pytest.raises(TfpError, match="arm: no finite position for joint grip"):
        gather_joints(["a", "grip"], {"arm": arm})
    with pytest.raises(TfpError, match="'a' is also on another"):
        gather_joints(["a"], {"arm": arm, "copy": arm})
