import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from tfp_core.errors import TfpError
from tfp_core.motion import Chunk, ChunkRefused, Follower, Limits

MS = 1_000_000
START = 1_790_000_000_000_000_000
NAMES = ("shoulder", "elbow", "wrist", "gripper")
LIMITS = Limits(NAMES, [-2.9, 0, -1.6, 0], [2.9, 3.1, 1.6, 0.06], [1.5, 1.5, 3, 0.2], [8, 8, 15, 2])
MIDDLE = (LIMITS.lower + LIMITS.upper) / 2
RANGE = LIMITS.upper - LIMITS.lower
STEP_ODDS = [0.75, 0.08, 0.1, 0.06, 0.01]


def chunk_of(path, stamp_ns, points=16, spacing_ms=100, episode_id=""):
    times = stamp_ns + np.arange(points) * spacing_ms * MS
    positions = np.array([path((t - START) / 1e9) for t in times])
    return Chunk(stamp_ns, times, NAMES, positions, episode_id)


def ramp(t):
    return MIDDLE + np.array([0.5 * t, 0, 0, 0])


def random_waves(rng):
    """A path that starts at rest and uses up to 80% of the speed or acceleration limit."""
    omega = rng.uniform(0.5, 6, 4)
    most = np.minimum.reduce([LIMITS.velocity / omega, LIMITS.acceleration / omega**2, RANGE / 4])
    amplitude = rng.uniform(0.2, 0.8, 4) * most * rng.choice([-1, 1], 4)
    return lambda t: MIDDLE + amplitude * (1 - np.cos(omega * max(t - 0.5, 0)))


def run(follower, start_ms, end_ms, path=None, latency_ms=0):
    """Step at 100 Hz, with a chunk of `path` every 0.1 s. Returns times and commands."""
    times, commands = [], []
    for ms in range(start_ms, end_ms, 10):
        if path is not None and ms % 100 == 0:
            follower.submit(chunk_of(path, START + (ms - latency_ms) * MS), START + ms * MS)
        times.append(ms + 10)
        commands.append(follower.step(START + (ms + 10) * MS))
    return np.array(times) / 1e3, np.array(commands)


def assert_within_limits(times_s, commands):
    assert (commands >= LIMITS.lower).all() and (commands <= LIMITS.upper).all()
    dt = np.diff(times_s)[:, None]
    velocity = np.diff(commands, axis=0) / dt
    acceleration = np.diff(velocity, axis=0) / ((dt[1:] + dt[:-1]) / 2)
    assert (np.abs(velocity) / LIMITS.velocity).max() <= 1 + 1e-6
    assert (np.abs(acceleration) / LIMITS.acceleration).max() <= 1 + 1e-4


def with_value(chunk, value):
    positions = chunk.positions.copy()
    positions[-1, -1] = value
    return replace(chunk, positions=positions)


def with_last_time(chunk, time_ns):
    return replace(chunk, times_ns=np.append(chunk.times_ns[:-1], time_ns))


MALFORMED = [
    ("NaN", lambda c: with_value(c, np.nan)),
    ("infinity", lambda c: with_value(c, -np.inf)),
    ("gripper = 60 is far outside", lambda c: with_value(c, 60)),
    ("far outside", lambda c: with_value(c, 1e300)),
    ("joints", lambda c: replace(c, joint_names=NAMES[:3], positions=c.positions[:, :3])),
    ("joints", lambda c: replace(c, joint_names=("shoulder", "elbow", "wrist", "wrist"))),
    ("joints", lambda c: replace(c, joint_names=("a", "b", "c", "d"))),
    ("needs 4 positions", lambda c: replace(c, positions=c.positions[:, :3])),
    ("one length", lambda c: replace(c, positions=[*c.positions[1:].tolist(), [0.0]])),
    ("times for", lambda c: replace(c, positions=c.positions[1:])),
    ("out of order", lambda c: replace(c, times_ns=c.times_ns[::-1])),
    ("out of order", lambda c: with_last_time(c, c.times_ns[-2])),
    ("within 120 s", lambda c: with_last_time(c, np.iinfo(np.int64).max)),
    ("within 120 s", lambda c: with_last_time(c, np.iinfo(np.int64).min)),
    ("integer", lambda c: replace(c, times_ns=c.times_ns.astype(float))),
    ("stale", lambda c: c.shifted(-1200 * MS)),
    ("stale", lambda c: c.shifted(-c.stamp_ns)),
    ("future", lambda c: c.shifted(1000 * MS)),
    ("0 points", lambda c: replace(c, times_ns=c.times_ns[:0], positions=c.positions[:0])),
    ("5000 points", lambda c: replace(c, times_ns=c.stamp_ns + np.arange(5000) * MS)),
]


def violent_chunk(rng, now_ns, position):
    """Well formed, but with any timing, and with leaps, noise or a press against the limits."""
    points = int(rng.choice([1, 2, 3, 16, 60]))
    gaps = rng.choice([1, 10, 100, 700]) * rng.uniform(0.6, 1.4, points) * MS
    times = now_ns + np.cumsum(gaps).astype(np.int64) - rng.choice([0, int(gaps[0])])
    positions = [
        rng.uniform(LIMITS.lower, LIMITS.upper, (points, 4)),
        MIDDLE + RANGE * rng.choice([-0.9, 0.9], (points, 4)),
        np.tile(MIDDLE + 0.7 * RANGE * np.sign(position - MIDDLE), (points, 1)),
        position + RANGE * rng.normal(0, 0.01, (points, 4)),
    ][rng.integers(4)]
    order = rng.permutation(4)
    return Chunk(now_ns, times, tuple(NAMES[i] for i in order), positions[:, order])


def test_no_command_leaves_the_limits_under_12000_hostile_and_ordinary_chunks():
    rng = np.random.default_rng(0)
    refused, at_a_limit = 0, np.zeros(4, bool)
    for _ in range(40):
        start = MIDDLE + RANGE * rng.choice([-0.51, -0.45, 0, 0.45, 0.51], 4)
        follower = Follower(LIMITS, start, START, actuation_delay_s=rng.choice([0, 0.1]))
        now, path = START, random_waves(rng)
        times, commands = [0.0], [follower.position]
        for kind in rng.random(300):
            if kind < 0.25:
                with pytest.raises(ChunkRefused):
                    follower.submit(MALFORMED[rng.integers(20)][1](chunk_of(path, now)), now)
                refused += 1
            elif kind < 0.5:
                follower.submit(chunk_of(path, now), now)
            else:
                follower.submit(violent_chunk(rng, now, commands[-1]), now)
            if rng.random() < 0.03:
                follower.brake()
            elif rng.random() < 0.03:
                follower.track(NAMES, rng.uniform(LIMITS.lower, LIMITS.upper))
            steps = 200 if rng.random() < 0.01 else rng.integers(8)  # some run into a limit
            for step_ms in rng.choice([10, 1, 14, 37, 400], steps, p=STEP_ODDS):
                now += int(step_ms) * MS
                times.append((now - START) / 1e9)
                commands.append(follower.step(now))
            if follower.timed_out:
                follower.brake()
        assert_within_limits(np.array(times), np.array(commands))
        at_a_limit |= (np.abs(np.array(commands[100:]) - MIDDLE) > 0.4999 * RANGE).any(axis=0)
    assert refused > 2500 and at_a_limit.all()


@pytest.mark.parametrize("latency_ms", [0, 90, 300, 800])
@pytest.mark.parametrize("delay_s", [0.0, 0.1])
def test_chunks_within_limits_are_followed_to_10_ms_and_5_mrad(latency_ms, delay_s):
    rng = np.random.default_rng(latency_ms)
    for _ in range(8):
        path = random_waves(rng)
        follower = Follower(LIMITS, MIDDLE, START, actuation_delay_s=delay_s)
        times, commands = run(follower, 0, 4000, path, latency_ms)

        def error(lag_s, times=times, commands=commands, path=path):
            return commands - [path(t + delay_s - lag_s) for t in times]

        assert np.abs(error(0)).max() < 0.005
        assert np.abs(error(0))[:, 3].max() < 0.0005
        assert min((-0.01, 0, 0.01), key=lambda lag_s: np.square(error(lag_s)).sum()) == 0


@pytest.mark.parametrize(("cause", "spoil"), MALFORMED)
def test_a_malformed_chunk_is_refused_whole_with_its_cause(cause, spoil):
    follower, undisturbed = Follower(LIMITS, MIDDLE, START), Follower(LIMITS, MIDDLE, START)
    for each in (follower, undisturbed):
        run(each, 0, 300, ramp)
    with pytest.raises(ChunkRefused, match=cause):
        follower.submit(spoil(chunk_of(lambda t: MIDDLE, START + 300 * MS)), START + 300 * MS)
    assert np.array_equal(run(follower, 300, 600)[1], run(undisturbed, 300, 600)[1])


def test_overtaken_and_wholly_past_chunks_are_refused():
    follower = Follower(LIMITS, MIDDLE, START)
    with pytest.raises(ChunkRefused, match="past"):
        follower.submit(chunk_of(ramp, START - 500 * MS, points=3), START)
    follower.submit(chunk_of(ramp, START), START)
    with pytest.raises(ChunkRefused, match="older"):
        follower.submit(chunk_of(ramp, START - 100 * MS), START)


def test_joints_match_by_name():
    follower, goal = Follower(LIMITS, MIDDLE, START), np.add(MIDDLE, [0.1, 0.2, 0.3, 0.01])
    follower.submit(
        Chunk(START, np.array([START + 900 * MS]), NAMES[::-1], goal[None, ::-1]), START
    )
    _, commands = run(follower, 0, 1000)
    assert commands[44] == pytest.approx((MIDDLE + goal) / 2, abs=1e-3)
    assert commands[-1] == pytest.approx(goal, abs=1e-5)


def test_noisy_chunks_are_joined_gently():
    rng = np.random.default_rng(1)
    follower = Follower(LIMITS, MIDDLE, START)
    _, commands = run(
        follower, 0, 3000, lambda t: MIDDLE + rng.normal(0, 0.002, 4) * [1, 1, 1, 0], 50
    )
    assert np.abs(commands - MIDDLE).max() < 0.008
    assert np.diff(commands, 2, axis=0)[:, 0].std() / 0.01**2 < 0.2 * LIMITS.acceleration[0]


def test_a_leap_is_taken_without_overshoot():
    follower, goal = Follower(LIMITS, MIDDLE, START), np.add(MIDDLE, [0.4, 0.05, 1, 0.02])
    times, commands = run(follower, 0, 2000, lambda t: goal if t > 0.5 else MIDDLE)
    assert_within_limits(times, commands)
    assert (commands <= goal + 1e-6).all()
    assert commands[-1] == pytest.approx(goal)


def test_a_chunk_that_runs_out_holds_and_a_fresh_one_resumes_until_the_timeout():
    follower = Follower(LIMITS, MIDDLE, START, chunk_timeout_s=1.0)
    follower.submit(chunk_of(ramp, START), START)
    _, commands = run(follower, 0, 2000)
    assert follower.ran_out and not follower.moving and not follower.timed_out
    assert commands[:, 0].max() == pytest.approx(ramp(1.5)[0])
    run(follower, 2000, 2100, ramp)
    assert follower.moving and not follower.ran_out

    run(follower, 2100, 4600)
    assert follower.timed_out
    now = START + 4600 * MS
    with pytest.raises(ChunkRefused, match="latched"):
        follower.submit(chunk_of(ramp, now), now)
    follower.submit(chunk_of(ramp, now, episode_id="next"), now)
    assert not follower.timed_out


def test_braking_takes_the_shortest_allowed_distance():
    follower = Follower(LIMITS, MIDDLE, START)
    before = run(follower, 0, 1000, ramp)[1][-1]
    follower.brake()
    after = run(follower, 1000, 1500)[1][-1]
    assert after - before == pytest.approx([0.5**2 / (2 * 8), 0, 0, 0], abs=2e-4)
    assert not follower.moving


def test_a_stalled_or_rewound_clock_causes_no_leap():
    follower = Follower(LIMITS, MIDDLE, START)
    before = run(follower, 0, 1000, ramp)[1][-1]
    assert np.array_equal(follower.step(START), before)
    assert np.abs(follower.step(START + 1800 * MS) - before).max() < 0.02


def test_the_clearance_stops_motion_at_the_edge_and_lets_it_return():
    def inside_circle(q):
        return 0.5 - np.hypot(q[0] - MIDDLE[0], q[1] - MIDDLE[1])

    follower = Follower(LIMITS, MIDDLE, START, clearance=inside_circle)
    follower.track(NAMES, np.add(MIDDLE, [2, 0.3, 0, 0]))
    times, commands = run(follower, 0, 2000)
    assert_within_limits(times, commands)
    assert follower.blocked
    assert -1e-3 < min(inside_circle(q) for q in commands) < 0.01

    follower = Follower(LIMITS, np.add(MIDDLE, [1, 0, 0, 0]), START, clearance=inside_circle)
    follower.track(NAMES, np.add(MIDDLE, [2, 0, 0, 0]))
    assert run(follower, 0, 500)[1][-1, 0] == MIDDLE[0] + 1
    follower.track(NAMES, MIDDLE)
    assert run(follower, 500, 2500)[1][-1] == pytest.approx(MIDDLE, abs=1e-4)


def test_bad_limits_and_start_poses_are_named():
    with pytest.raises(TfpError, match="Limits of b"):
        Limits(("a", "b"), [0, 1], [1, 1], [1, 1], [1, 1])
    with pytest.raises(TfpError, match="'velocity'"):
        Limits(("a", "b"), [0, 0], [1, 1], [1], [1, 1])
    with pytest.raises(TfpError, match="start pose"):
        Follower(LIMITS, [0, 0, np.nan, 0], START)


def test_motion_imports_no_torch():
    code = "import sys, tfp_core.motion; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def above_a_slope(q):
    return (q[0] - MIDDLE[0]) + 0.5 * (q[1] - MIDDLE[1])


def in_a_corner(q):
    return min(above_a_slope(q), 0.2 - (q[2] - MIDDLE[2]))


@pytest.mark.parametrize("by_chunks", [False, True])
@pytest.mark.parametrize("clearance", [above_a_slope, in_a_corner])
def test_the_command_slides_along_the_edge_and_other_joints_stay_free(clearance, by_chunks):
    start, on_the_edge = np.add(MIDDLE, [0.05, 0, 0, 0]), np.add(MIDDLE, [0.2, -0.4, 0.2, -0.03])
    goal = on_the_edge + np.array([-0.02, -0.01, 0.05 * (clearance is in_a_corner), 0])
    follower, free = (
        Follower(LIMITS, start, START, clearance=clearance),
        Follower(LIMITS, start, START),
    )
    path = (lambda t: start + (goal - start) * min(t, 1)) if by_chunks else None
    for each in (follower, free):
        each.track(NAMES, goal)
    times, commands = run(follower, 0, 2000, path)
    assert commands[-1] == pytest.approx(on_the_edge, abs=2e-3)
    assert commands[:, 3] == pytest.approx(run(free, 0, 2000, path)[1][:, 3], abs=1e-7)
    assert min(map(clearance, commands)) >= 0
    assert_within_limits(times, commands)
    assert np.ptp(run(follower, 2000, 2800)[1][-30:], axis=0).max() < 1e-5
    assert follower.blocked and not follower.moving


def test_from_outside_the_command_slides_without_going_further_out():
    start = np.add(MIDDLE, [-0.1, 0, 0, 0])
    follower = Follower(LIMITS, start, START, clearance=above_a_slope)
    change = np.array([0.18, -0.41, 0, 0.02])
    _, commands = run(follower, 0, 2000, lambda t: start + change * min(t, 1))
    assert commands[-1] == pytest.approx(np.add(start, [0.2, -0.4, 0, 0.02]), abs=0.01)
    assert min(map(above_a_slope, commands)) > -0.1 - 1e-6


@pytest.mark.parametrize("max_step", [None, 0.045])
@pytest.mark.parametrize("stall_ms", [50, 100, 150, 200, 1000])
def test_a_stall_at_full_speed_causes_no_leap(stall_ms, max_step):
    follower = Follower(LIMITS, LIMITS.lower, START, max_step=max_step)
    follower.track(NAMES, LIMITS.upper)
    before = run(follower, 0, 500)[1][-1]
    assert follower.velocity[:3] == pytest.approx(LIMITS.velocity[:3])
    assert np.abs(follower.step(START + (500 + stall_ms) * MS) - before).max() < 0.05
    assert run(follower, 500 + stall_ms, 6500)[1][-1] == pytest.approx(LIMITS.upper, abs=1e-4)


@pytest.mark.parametrize("period_ms", [50, 100])
def test_a_caller_that_always_steps_slowly_has_not_stalled(period_ms):
    follower = Follower(LIMITS, MIDDLE, START)
    follower.submit(chunk_of(ramp, START), START)
    commands = [follower.step(START + ms * MS) for ms in range(period_ms, 1001, period_ms)]
    assert commands[-1] == pytest.approx(ramp(1), abs=1e-3)
