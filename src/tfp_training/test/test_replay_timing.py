"""Waits and timing error, on made-up takes and policies whose right answers are known."""

from pathlib import Path

import numpy as np
import pytest

from sample_takes import CONFIG, T0
from tfp_core.checkpoint import Checkpoint, CheckpointInfo, Statistics
from tfp_core.runner import Runner
from tfp_core.runtimes import Inference
from tfp_sim.script import ease
from tfp_training.data.episode import Episode
from tfp_training.replay.charts import ordered_gains
from tfp_training.replay.playback import Cadence
from tfp_training.replay.summary import summarise
from tfp_training.replay.take import replay_take
from tfp_training.replay.waits import find_waits, timed_waits

SCALE = (0.4, 0.01)
AHEAD_S = np.arange(16) * 0.1
EMPTY = np.zeros(0, np.float32)


def step(time_s, start_s):
    return ease(np.clip(time_s - start_s, 0, 1))


def dip(time_s, hold_s=3.0):
    """Waits 1.5 s, goes down in a second, holds from 2.5 s, and comes up in a second."""
    return step(time_s, 1.5) - step(time_s, 2.5 + hold_s)


def episode(lift=dip, grip=lambda t: 0 * t, duration_s=8.0, tremor=0.0, seed=0):
    time_s = np.arange(round(duration_s * 100) + 1) / 100
    rng = np.random.default_rng(seed)
    shake = np.sin(2 * np.pi * (np.outer(time_s, rng.uniform(2, 8, 2)) + rng.random(2)))
    shake += 0.5 * rng.normal(size=shake.shape)
    actions = (np.column_stack([lift(time_s), grip(time_s)]) + tremor * shake).astype(np.float32)
    stamps_ns = T0 + np.arange(len(time_s)) * 10_000_000
    seen = stamps_ns[::5], {}, actions[::5]
    return Episode(Path("take"), f"take{seed}", "real", "", *seen, stamps_ns, actions)


class Policy:
    """`plan(lift, seconds since it arrived, noise)` gives the lift joint's chunk."""

    name = "made up"

    def __init__(self, plan):
        self.plan = plan

    def infer(self, observation, memory, dt_s, noise, instruction):
        lift, state = observation.state[0], memory.copy()
        state[0] += dt_s * (lift > 0.5)  # the stopwatch starts half a second before the hold
        chunk = self.plan(lift, state[0] - 0.5, noise) + 0 * AHEAD_S
        return Inference(np.column_stack([chunk, 0 * AHEAD_S]), state, EMPTY, EMPTY)


def stopwatch(hold_s):
    return lambda lift, held_s, _: lift * (1 - step(held_s + AHEAD_S, hold_s))


def copycat(lift, *_):
    """Has no memory, and comes up as soon as it sees the arm coming up."""
    return 1 - step(AHEAD_S, -0.1) if 0.5 < lift < 0.9999 else lift


def gambler(lift, _, noise):
    """Has no memory, and leaves whenever its solver's noise says so."""
    return 1 - step(AHEAD_S, 0) if noise[0, 0] > 1.9 else lift


def replay(plan, take=None, schedule=None, seed=0, **interventions):
    statistics = Statistics(
        state_mean=(0, 0), state_scale=SCALE, action_mean=(0, 0), action_scale=SCALE
    )
    info = CheckpointInfo(config=CONFIG, statistics=statistics, cadence_s=(0.1, 0.1), origin="real")
    runner = Runner(Checkpoint(Path(), info), seed, runtime=Policy(plan), **interventions)
    return replay_take(runner, take or episode(), Cadence(0.1, schedule, seed))


def timed(*args, **options):
    (timing,) = (timing for timing in replay(*args, **options).timings if timing.timed)
    return timing


def spans(waits):
    return [((wait.begin_ns - T0) / 1e9, (wait.move_ns - T0) / 1e9) for wait in waits]


@pytest.mark.parametrize("tremor", [0, 0.003, 0.015])
@pytest.mark.parametrize("seed", range(4))
def test_waits_survive_tremor_even_in_a_joint_that_never_moves(tremor, seed):
    waits = find_waits(episode(tremor=tremor, seed=seed), SCALE)
    np.testing.assert_allclose(spans(waits), [(0, 1.6), (2.35, 5.6)], atol=0.2)
    assert [wait.opening for wait in waits] == [True, False]


def test_a_small_joint_that_snaps_ends_a_wait():
    take = episode(lambda t: 0 * t, lambda t: 0.04 * ((t > 2) & (t < 5)))
    np.testing.assert_allclose(spans(find_waits(take, SCALE)), [(0, 2), (2.1, 5)], atol=0.15)


@pytest.mark.parametrize(
    "take",
    [
        episode(lambda t: 0.2 * t),
        episode(lambda t: np.sin(3 * t)),
        episode(lambda t: 0 * t, tremor=0.01),
        episode(duration_s=0.5),
        episode(duration_s=0),
    ],
)
def test_takes_without_a_wait_before_a_move_get_no_verdict(take):
    result = summarise([replay(stopwatch(3), take)], CONFIG)
    assert result["episodes"][0]["waits"] == []
    assert result["summary"]["all"]["timing"]["passed"] is None


def test_the_longest_waits_are_timed_and_the_opening_one_only_if_needed():
    take = episode(lambda t: step(t, 4) + step(t, 6.2) - 2 * step(t, 10), duration_s=12)
    opening, pause, hold = waits = find_waits(take, SCALE)
    assert timed_waits(waits, 1) == [hold]
    assert timed_waits(waits, 3) == [hold, pause, opening]
    assert timed_waits(waits, 0) == [pause, hold]


@pytest.mark.parametrize("schedule", [None, "5hz", "jitter"])
@pytest.mark.parametrize("error_s", [-1.5, -0.3, 0, 0.3, 2.0])
def test_the_error_of_a_stopwatch_is_recovered(schedule, error_s):
    timing = timed(stopwatch(3 + error_s), episode(tremor=0.003), schedule)
    assert timing.error_s == pytest.approx(error_s, abs=0.15)
    assert timing.on_time == (abs(error_s) < 0.5)


def test_interventions_move_the_start_as_they_should():
    assert timed(stopwatch(3), clock_scale=0.5).error_s == pytest.approx(3.2, abs=0.4)
    assert timed(stopwatch(3), clock_scale=2).error_s == pytest.approx(-1.7, abs=0.2)
    assert timed(stopwatch(3), None, "5hz", fixed_dt_s=0.1).error_s == pytest.approx(3.2, abs=0.4)
    assert timed(stopwatch(3), clear_memory=True).error_s is None


def test_a_policy_that_copies_the_recorded_arm_never_starts():
    def slow_copycat(lift, held_s, noise):
        return copycat(lift) if held_s > 1 else lift  # spares it the way down, which looks alike

    assert timed(slow_copycat).error_s is None
    assert not timed(copycat).on_time


@pytest.mark.parametrize("schedule", [None, "dropout"])
def test_no_luck_lets_a_policy_without_memory_pass(schedule):
    timings = [timed(gambler, None, schedule, seed) for seed in range(40)]
    assert not any(timing.on_time for timing in timings)
    assert {timing.error_s is None for timing in timings} == {True, False}


def test_action_error_by_joint_and_horizon_beside_holding_still():
    ramp = episode(lambda t: 0.2 * t, duration_s=1.0)
    result = summarise([replay(lambda lift, *_: lift + 0.2 * AHEAD_S + 0.01, ramp)], CONFIG)
    figures = result["summary"]["held_out"]
    assert figures["action_mae_by_joint"] == pytest.approx({"lift": 0.01, "grip": 0}, abs=1e-6)
    assert figures["action_mae"] == pytest.approx(0.005, abs=1e-6)
    still = figures["hold_still_mae_by_joint_and_horizon"]["lift"]
    assert still[:11] == pytest.approx(0.2 * AHEAD_S[:11], abs=1e-6)
    assert still[11:] == [None] * 5  # beyond the end of the take


@pytest.mark.parametrize(
    ("schedule", "intervals_ms"),
    [(None, {100}), ("5hz", {200}), ("jitter", {50, 100, 150, 200}), ("dropout", {100, 200, 400})],
)
def test_schedules_pick_real_frames(schedule, intervals_ms):
    queries = replay(copycat, None, schedule).queries
    gaps_ns = np.diff([query.stamp_ns for query in queries])
    assert set(gaps_ns / 1e6) == intervals_ms
    assert [query.dt_s for query in queries] == [0.1, *(gaps_ns / 1e9)]


def test_heat_map_rows_are_ordered_by_median_time_constant():
    taus = np.array([[5, 0.1, 1], [5, 99, 1], [5, 0.1, 1]])
    queries = [Inference(None, None, row, 1 - np.exp(-0.1 / row)) for row in taus]
    gains, median_s = ordered_gains(queries)
    assert median_s.tolist() == [0.1, 1, 5]
    np.testing.assert_array_equal(gains[0], 1 - np.exp(-0.1 / taus[:, 1]))
