"""The scripted demonstrator, careful and sloppy."""

import numpy as np
import pytest

from tfp_sim import a1
from tfp_sim.demonstration import demonstrate
from tfp_sim.scenes import make_scene
from tfp_sim.script import CAREFUL, SLOPPY, Demonstrator


@pytest.fixture(scope="module")
def scene():
    return make_scene("tea_steeping")


def run(scene, seed, demonstrator):
    rows = [
        (command, scene.joint_positions()) for command in demonstrate(scene, seed, demonstrator)
    ]
    return np.array(rows).swapaxes(0, 1)


def assert_within_limits(commands):
    limits = a1.motion_limits()
    np.testing.assert_array_equal(limits.clip(commands), commands)
    assert (np.abs(np.diff(commands, axis=0)) / 0.01 <= limits.velocity).all()
    assert (np.abs(np.diff(commands, 2, axis=0)) / 0.01**2 <= limits.acceleration).all()


def test_careful_takes_steep_for_three_seconds_after_a_random_wait(scene):
    waits_s = []
    for seed in range(12):
        commands, _ = run(scene, seed, CAREFUL)
        assert_within_limits(commands)
        assert scene.outcome().success
        assert scene.outcome().quantities["immersion"] == pytest.approx(3.0, abs=0.015)
        waits_s.append(np.argmax((commands != commands[0]).any(axis=1)) / 100)
    assert 0.3 <= min(waits_s) < 0.6
    assert 1.2 < max(waits_s) <= 1.52


def test_pushes_move_the_arm_but_not_the_labels(scene):
    commands, measured = run(scene, 0, CAREFUL)
    off_course = a1.tool_position(measured[3:]) - a1.tool_position(commands[:-3])
    assert 0.006 < np.linalg.norm(off_course, axis=1).max() < 0.016
    entered = round(scene.outcome().events["entered_tea"] * 100)
    hold = slice(entered + 60, entered + 240)
    assert np.ptp(commands[hold], axis=0).max() == 0
    assert np.ptp(measured[hold], axis=0).max() > 0.005


def test_sloppy_takes_spread_their_holds_and_tremble(scene):
    immersions = []
    for seed in range(10):
        commands, _ = run(scene, seed, SLOPPY)
        assert_within_limits(commands)
        immersions.append(scene.outcome().quantities["immersion"])
        assert np.sqrt(commands[-100:, :6].var(axis=0).mean()) == pytest.approx(0.003, rel=0.35)
    assert min(immersions) < 2.85
    assert max(immersions) > 3.15


def test_lag_and_tracking_error_are_as_stated(scene):
    commands, measured = run(scene, 0, Demonstrator(lag_s=SLOPPY.lag_s))
    misfit = [np.abs(measured[lag:] - commands[:-lag]).mean() for lag in range(1, 20)]
    assert 1 + np.argmin(misfit) == 10
    _, wandering = run(
        scene, 0, Demonstrator(lag_s=0.1, tracking_error_rad=SLOPPY.tracking_error_rad)
    )
    np.testing.assert_allclose(np.abs(wandering - measured)[:, :6].max(axis=0), 0.03, atol=0.004)
