import functools

import numpy as np
import pytest

from tfp_core.config import load_config
from tfp_sim.a1 import HOME, motion_limits
from tfp_sim.collection import scene_for
from tfp_sim.demonstration import demonstrate
from tfp_sim.script import COMMAND_PERIOD_S, Script

TIMES_S = {
    "button_press": [3.25],
    "delayed_passage": [7.39],
    "interception": [1.7],
    "staged_heating": [3.0, 3.0],
    "counting_pick_and_place": [],
}


@functools.cache
def scene_of(task):
    return scene_for(load_config(task))


def run(scene, commands):
    for command in commands:
        scene.step(command, COMMAND_PERIOD_S)
    return scene.outcome()


def frames_while_still(scene, times_s):
    joints, frames = scene.joint_positions(), []
    for time_s in times_s:
        scene.step(joints, time_s - scene.time_s)
        frames.append(scene.render("static").astype(int))
    return frames


def differ(first, second):
    return (np.abs(first - second).max(axis=-1) > 40).sum() > 20


@pytest.mark.parametrize("task", TIMES_S)
def test_the_demonstrator_succeeds_on_time_and_within_the_arms_limits(task):
    scene, limits = scene_of(task), motion_limits()
    for seed in range(6 if task == "interception" else 2):
        commands = np.array(list(demonstrate(scene, seed)))
        outcome = scene.outcome()
        assert outcome.success, outcome.reason
        assert tuple(outcome.events) == scene.events
        assert list(outcome.quantities.values()) == pytest.approx(TIMES_S[task], abs=0.05)
        assert (abs(np.diff(commands, axis=0)) <= limits.velocity * COMMAND_PERIOD_S).all()
        assert (abs(np.diff(commands, 2, axis=0)) <= limits.acceleration * 1e-4).all()


@pytest.mark.parametrize(
    ("task", "timeout_s"), [("button_press", 12), ("delayed_passage", 22), ("interception", 6)]
)
def test_an_arm_that_stays_times_out_when_the_paper_says(task, timeout_s):
    scene = scene_of(task)
    scene.reset(3)
    scene.step(scene.joint_positions(), timeout_s - 0.01)
    assert not scene.outcome().done
    scene.step(scene.joint_positions(), 0.01)
    assert "timed out" in scene.outcome().reason
    assert load_config(task).max_duration_s == timeout_s


def test_the_cue_shows_for_six_tenths_of_a_second_and_leaves_no_trace():
    scene = scene_of("delayed_passage")
    scene.reset(1)
    moments_s = scene.cue_s + np.array([-0.01, 0, 0.59, 0.6, 5.9, 7.5])
    before, *later = frames_while_still(scene, moments_s)
    assert [differ(before, frame) for frame in later] == [True, True, False, False, False]


def test_the_target_vanishes_and_the_arm_is_held_until_it_has():
    scene = scene_of("interception")
    scene.reset(4)
    first, last, gone, later = frames_while_still(scene, [0.01, 0.54, 0.55, 1.0])
    assert differ(first, last) and differ(last, gone) and not differ(gone, later)
    scene.reset(4)
    start = scene.joint_positions()
    scene.step(start + 0.05, 0.6)
    assert scene.joint_positions() == pytest.approx(start, abs=1e-4)
    scene.step(start + 0.05, 0.1)
    assert scene.joint_positions()[0] > start[0] + 0.02


def test_any_six_seeds_in_a_row_have_every_velocity():
    scene, moved_m = scene_of("interception"), []
    for seed in range(1_000_000, 1_000_006):
        scene.reset(seed)
        start_m = scene.data.body("target").xpos[1]
        scene.step(scene.joint_positions(), 1.0)
        moved_m.append(scene.data.body("target").xpos[1] - start_m)
    assert sorted(moved_m) == pytest.approx([-0.16, -0.12, -0.08, 0.08, 0.12, 0.16], abs=1e-4)


@pytest.mark.parametrize(
    ("height_m", "reason"), [(0.02, "not the fingertips"), (None, "velocities did not match")]
)
def test_waiting_in_the_targets_way_is_no_interception(height_m, reason):
    scene = scene_of("interception")
    scene.reset(0)  # at 0.08 m/s
    ahead = scene.data.body("target").xpos + np.array([0, 0.08 * 2.3, 0])
    script = Script(scene.joint_positions(), scene.kinematics)
    script.wait(0.6)
    script.move_straight(np.append(ahead[:2], height_m or 0.09), 1.2)
    script.wait(0.2)
    script.move_straight(np.append(ahead[:2], height_m or 0.036), 0.45)
    assert reason in run(scene, script.commands).reason


@pytest.mark.parametrize(("height_m", "reason"), [(0.05, "collided"), (0.13, "over or around")])
def test_the_wall_is_in_the_way(height_m, reason):
    scene = scene_of("delayed_passage")
    scene.reset(0)
    x = scene.data.body("wall").xpos[0] - 0.048 - 0.04 * (height_m > 0.1)
    script = Script(scene.joint_positions(), scene.kinematics)
    script.move(scene.kinematics.reach((x, -0.1, height_m), HOME), 1.5)
    script.wait(scene.cue_s + 5)
    script.move_straight(np.array([x, 0.1, height_m]), 1.5)
    assert reason in run(scene, script.commands).reason


@pytest.mark.parametrize("task", ["staged_heating", "counting_pick_and_place"])
def test_the_cube_moves_only_in_closed_fingers(task):
    scene = scene_of(task)
    commands = np.array(list(demonstrate(scene, 0)))
    scene.reset(0)
    start = scene.data.body("cube").xpos.copy()
    opened = np.argmax(commands[:, 6] > 0.05)
    commands[opened:, 6] = 0.055
    assert not run(scene, commands).success
    assert scene.data.body("cube").xpos == pytest.approx(start, abs=2e-3)
