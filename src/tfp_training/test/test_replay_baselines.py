"""Replay's baselines, gain and intervals, on takes whose right figures are known."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from sample_takes import CONFIG, T0
from test_replay_timing import AHEAD_S, episode, replay
from tfp_training.replay.baselines import plan_baselines
from tfp_training.replay.summary import summarise
from tfp_training.replay.tables import print_tables
from tfp_training.replay.uncertainty import ratio_interval

SPEED, SAG = 0.2, 0.3


def sagging_ramp(seed=0):
    """The commands rise steadily for 4 s, and the joint stays `SAG` below them."""
    take = episode(lambda t: SPEED * t, duration_s=4.0, seed=seed)
    return replace(take, states=take.states - np.float32([SAG, 0]))


def off_by(error):
    return lambda lift, *_: lift + SAG + SPEED * AHEAD_S + error


def lift_plans(take, at_s, lag_s=0.0):
    stamps_ns = np.array([T0 + round(at_s * 1e9)])
    times_ns = stamps_ns[:, None] + np.rint(AHEAD_S * 1e9).astype(np.int64)
    plans = plan_baselines(take, stamps_ns, np.array([[-1.0, 0]]), times_ns, lag_s)
    return {name: plan[0, :, 0] for name, plan in plans.items()}


@pytest.mark.parametrize("lag_s", [0, 0.2])
def test_each_baseline_plans_what_its_name_says(lag_s):
    plans = lift_plans(sagging_ramp(), 1.0, lag_s)
    sent_s = 1 + AHEAD_S - lag_s
    assert plans["hold_still"] == pytest.approx(-1)
    assert plans["last_command"] == pytest.approx(SPEED * np.minimum(sent_s, 1), abs=1e-5)
    assert plans["constant_velocity"] == pytest.approx(SPEED * sent_s, abs=1e-5)


def test_no_baseline_sees_a_command_from_after_its_query():
    take = sagging_ramp()
    later = take.action_stamps_ns[:, None] > T0 + 1_005_000_000
    changed = replace(take, actions=np.where(later, np.float32(9), take.actions))
    np.testing.assert_equal(lift_plans(changed, 1.005), lift_plans(take, 1.005))


def test_before_the_first_command_and_long_after_the_last_the_baselines_stay():
    take = sagging_ramp()
    assert all(plan == pytest.approx(-1) for plan in lift_plans(take, -0.5).values())
    assert lift_plans(take, 5.0)["constant_velocity"] == pytest.approx(SPEED * 4)


def test_the_gain_is_over_the_best_baseline_and_not_over_holding_still(capsys):
    result = summarise([replay(off_by(0.02), sagging_ramp())], CONFIG)
    figures = result["summary"]["held_out"]
    # Of 41 queries, 41 - k have a point k within the take. The grip halves each mean.
    points = 41 - np.arange(16)
    behind = SPEED * np.average(AHEAD_S, weights=points) / 2
    assert figures["hold_still_mae"] == pytest.approx(behind + SAG / 2, abs=1e-5)
    assert figures["last_command_mae"] == pytest.approx(behind, abs=1e-5)
    # Only the first query knows no velocity.
    first = SPEED * AHEAD_S.sum() / points.sum() / 2
    assert figures["constant_velocity_mae"] == pytest.approx(first, abs=1e-5)
    assert figures["best_baseline"] == "constant_velocity"
    assert figures["gain"] == pytest.approx(1 - 0.01 / first, abs=1e-2)
    assert figures["gain_interval"] is None
    print_tables(result)
    assert "347% above the best baseline, constant velocity" in capsys.readouterr().out


def test_with_takes_of_one_length_the_interval_is_students_over_the_takes():
    errors = np.array([0.010, 0.012, 0.016, 0.014])
    takes = [replay(off_by(error), sagging_ramp(seed)) for seed, error in enumerate(errors)]
    figures = summarise(takes, CONFIG)["summary"]["held_out"]
    low, high = stats.ttest_1samp(errors / 2, 0).confidence_interval()
    assert figures["action_mae_interval"] == pytest.approx((low, high), abs=1e-6)
    best = figures["constant_velocity_mae"]
    assert figures["gain_interval"] == pytest.approx((1 - high / best, 1 - low / best), abs=1e-3)


def test_the_interval_holds_the_truth_19_times_in_20_with_takes_of_uneven_length():
    rng = np.random.default_rng(0)
    points = rng.integers(50, 500, (1000, 8))
    totals = points * rng.normal(1, 0.2, points.shape)
    low, high = np.array([*map(ratio_interval, totals, points)]).T
    assert 0.92 < np.mean((low < 1) & (high > 1)) < 0.97


def test_a_take_without_motion_gives_no_gain(capsys):
    result = summarise([replay(lambda lift, *_: lift + 0.1, episode(lambda t: 0 * t))], CONFIG)
    assert result["summary"]["held_out"]["gain"] is None
    print_tables(result)
    assert "not compared with the baselines" in capsys.readouterr().out
