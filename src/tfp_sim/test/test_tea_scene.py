"""The tea scene's physics, pictures and verdicts."""

import os
import subprocess
import sys

import cv2
import numpy as np
import pytest

from tfp_core.errors import TfpError
from tfp_sim import a1
from tfp_sim.scenes import make_scene, tea_set
from tfp_sim.script import Script


@pytest.fixture(scope="module")
def scene():
    with make_scene("tea_steeping") as made:
        yield made


def carry(scene, *moves):
    """Run moves of the ball: (offset from the cup's base, seconds), or seconds to wait."""
    script = Script(scene.data.ctrl.copy(), scene.kinematics)
    for move in moves:
        if isinstance(move, tuple):
            offset, duration_s = move
            goal = scene.data.body("cup").xpos + offset + (0, 0, tea_set.STEM_M)
            script.move(scene.kinematics.reach(goal, a1.HOME), duration_s)
        else:
            script.wait(move)
    for command in script.commands:
        scene.step(command)


ABOVE, INSIDE = ((0, 0, 0.15), 1.0), ((0, 0, 0.045), 0.5)


def test_a_seed_gives_the_same_scene_whatever_came_before(scene):
    scene.reset(7)
    first = [scene.render(camera) for camera in scene.cameras], scene.joint_positions()
    scene.reset(8)
    assert not np.array_equal(scene.render("static"), first[0][0])
    assert not np.allclose(scene.joint_positions(), first[1])
    scene.step([*a1.HOME[:6], 0.06], 1.0)
    scene.reset(7)
    np.testing.assert_array_equal([scene.render(camera) for camera in scene.cameras], first[0])
    carry(scene, ABOVE, INSIDE, 2.5, ABOVE, 1.0)
    assert scene.outcome().success


def test_the_servos_hold_against_gravity_and_lag_as_stated(scene):
    scene.reset(0)
    start = scene.joint_positions()
    scene.step(start, 1.0)
    np.testing.assert_allclose(scene.joint_positions(), start, atol=5e-4)
    velocity = np.array([0.4, -0.3, -0.2, 0.3, -0.3, 0.5, 0])
    for step in range(60):
        scene.step(start + velocity * step / 100)
    lag_s = 0.6 - (scene.joint_positions() - start)[:6] / velocity[:6]
    np.testing.assert_allclose(lag_s, a1.ACTUATION_DELAY_S, atol=0.003)
    np.testing.assert_allclose(scene.joint_velocities(), velocity, atol=0.06)


def test_uneven_steps_lose_no_time(scene):
    scene.reset(0)
    for _ in range(300):
        scene.step(scene.data.ctrl, 1 / 300)
    assert scene.time_s == 1.0


@pytest.mark.parametrize("targets", [[0] * 6, [np.nan] * 7])
def test_bad_targets_are_refused(scene, targets):
    with pytest.raises(ValueError, match="7 finite numbers"):
        scene.step(targets)


@pytest.mark.parametrize("hold_s", [1.5, 2.5, 4.0])
def test_the_verdict_follows_the_geometry(scene, hold_s):
    scene.reset(1)
    carry(scene, ABOVE, INSIDE, hold_s, ABOVE, 1.0)
    outcome = scene.outcome()
    assert outcome.done
    assert outcome.quantities["immersion"] == pytest.approx(hold_s + 0.67, abs=0.03)
    assert outcome.success == (hold_s == 2.5)


def test_the_table_stops_an_infuser_that_misses_the_cup(scene):
    scene.reset(1)
    carry(scene, ((0, -0.14, 0.15), 1.0), ((0, -0.14, 0.005), 1.0), 1.0)
    assert scene.data.body("infuser").xpos[2] == pytest.approx(tea_set.BALL_RADIUS_M, abs=0.003)
    scene.step(scene.data.ctrl, scene.timeout_s)
    assert scene.outcome().reason == "timed out: the infuser never reached the tea"


def test_the_infuser_cannot_enter_through_the_wall(scene):
    scene.reset(1)
    carry(scene, ((0, -0.14, 0.15), 1.0), ((0, -0.14, 0.05), 1.0), ((0, -0.03, 0.05), 1.0), 0.5)
    assert scene.outcome().events == {}
    offset = scene.data.body("infuser").xpos - scene.data.body("cup").xpos
    assert np.hypot(*offset[:2]) > tea_set.CUP_RADIUS_M + tea_set.BALL_RADIUS_M


def test_opening_the_gripper_drops_the_infuser_and_the_table_stops_the_fingers(scene):
    scene.reset(1)
    carry(scene, ((0, -0.2, 0.15), 1.0))
    scene.step([*scene.data.ctrl[:6], 0.05], 1.0)
    assert scene.outcome().reason == "the gripper dropped the infuser"
    assert scene.data.body("infuser").xpos[2] < 0.03
    carry(scene, ((0, -0.2, -tea_set.STEM_M - 0.02), 1.5), 0.5)
    assert a1.tool_position(scene.joint_positions())[2] > -0.002


def test_nothing_tells_the_time_while_the_tea_steeps(scene):
    scene.reset(2)
    carry(scene, ABOVE, INSIDE, 0.4)
    early = [scene.render(camera) for camera in scene.cameras], scene.joint_positions()
    carry(scene, 2.0)
    late = np.array([scene.render(camera) for camera in scene.cameras])
    assert (late != early[0]).mean() < 1e-3
    np.testing.assert_allclose(scene.joint_positions(), early[1], atol=1e-5)


def test_both_cameras_see_the_tea_at_the_start(scene):
    for seed in range(100):
        scene.reset(seed)
        scene.model.geom("tea").rgba = (1, 0, 1, 1)
        for camera in scene.cameras:
            red, green, blue = scene.render(camera).astype(int).transpose(2, 0, 1)
            tea = (green < 20) & (red > 80) & (blue > 80)
            assert tea.sum() > 100, (seed, camera)
            assert tea.sum() == tea[1:-1, 1:-1].sum(), (seed, camera)


@pytest.mark.parametrize("size", [(640, 480), (200, 200)])
def test_every_size_shows_the_same_picture(scene, size):
    scene.reset(0)
    with make_scene("tea_steeping", size) as other:
        for camera in scene.cameras:
            assert other.render(camera).shape == (size[1], size[0], 3)
            ours, theirs = (
                cv2.resize(each.render(camera), (96, 72), interpolation=cv2.INTER_AREA)
                for each in (scene, other)
            )
            assert np.abs(ours.astype(int) - theirs).mean() < 2.5


def test_wrong_names_and_sizes_are_named(scene):
    with pytest.raises(TfpError, match="Did you mean 'tea_steeping'"):
        make_scene("tea_steping")
    with pytest.raises(TfpError, match="Did you mean 'wrist'"):
        scene.render("wirst")
    with pytest.raises(TfpError, match="0x120"):
        make_scene("tea_steeping", (0, 120))


def test_without_a_renderer_physics_runs_and_pictures_say_what_to_install():
    program = (
        "from tfp_sim.scenes import make_scene; s = make_scene('tea_steeping');"
        "s.step(s.joint_positions()); print(s.time_s); s.render('static')"
    )
    result = subprocess.run(
        [sys.executable, "-c", program],
        env={**os.environ, "MUJOCO_GL": "off"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.stdout == "0.01\n"
    assert "TfpError: The simulator cannot render with MUJOCO_GL=off" in result.stderr
    assert "apt install libegl1" in result.stderr
