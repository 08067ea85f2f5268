"""Object swapping and water pouring in MuJoCo: their physics, and why each needs memory."""

import functools

import numpy as np
import pytest

from tfp_core.config import load_config
from tfp_sim.a1 import motion_limits
from tfp_sim.demonstration import demonstrate
from tfp_sim.scenes import SCENES, SceneSettings, make_scene, pouring, swapping, vessels
from tfp_sim.script import CAREFUL, COMMAND_PERIOD_S, Script

TASKS = ["object_swapping", "water_pouring"]
WRIST = 5


@functools.cache
def scene_of(task):
    """With the shortest timeout that the scene accepts."""
    return make_scene(task, settings=SceneSettings(timeout_s=SCENES[task].timing_limits.moving_s))


@functools.cache
def demonstration(task, seed):
    commands = np.array(list(demonstrate(scene_of(task), seed)))
    return commands, scene_of(task).outcome()


def replay(task, commands):
    scene = scene_of(task)
    scene.reset(0)
    for command in commands:
        if scene.outcome().done:
            break
        scene.step(command)
    return scene


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("task", TASKS)
def test_the_demonstrator_succeeds_from_either_side_within_the_arms_limits(task, seed):
    commands, outcome = demonstration(task, seed)
    limits = motion_limits()
    assert outcome.success, outcome.reason
    assert tuple(outcome.events) == scene_of(task).events
    assert (abs(np.diff(commands, axis=0)) <= limits.velocity * COMMAND_PERIOD_S).all()
    assert (abs(np.diff(commands, 2, axis=0)) <= limits.acceleration * COMMAND_PERIOD_S**2).all()


def test_a_jug_that_is_tipped_too_little_keeps_its_water():
    commands = demonstration("water_pouring", 0)[0].copy()
    commands[:, WRIST] = commands[:, WRIST].clip(max=0.6)
    assert "before all the water was poured" in replay("water_pouring", commands).outcome().reason


def test_water_that_is_poured_beside_the_cup_is_spilled():
    commands = demonstration("water_pouring", 0)[0].copy()
    commands[:, 0] += 0.15 * (commands[:, WRIST] - 0.1).clip(0, 1)
    assert "spilled" in replay("water_pouring", commands).outcome().reason


def test_the_jug_is_held_by_the_fingers_alone():
    commands, outcome = demonstration("water_pouring", 0)
    commands = commands[: round(outcome.events["poured"] / COMMAND_PERIOD_S) + 100].copy()
    commands[-80:, -1] = 0.058
    assert "dropped" in replay("water_pouring", commands).outcome().reason


def test_water_that_is_still_in_the_jug_is_not_in_the_cup():
    scene = scene_of("water_pouring")
    scene.reset(0)
    vessels.put_jug(scene.model, scene.data, scene.data.body("cup").xpos[:2], yaw=0)
    scene.step(scene.joint_positions())
    assert scene._judge._poured == 0


def until(scene, seed, reached):
    """The pictures and joints when the demonstrator, unpushed, first comes to such a state."""
    scene.reset(seed)
    script = Script(scene.joint_positions(), scene.kinematics)
    scene.demonstrate(script, CAREFUL, np.random.default_rng(0))
    for command in script.commands:
        scene.step(command)
        if reached(command):
            scene.step(command, 0.3)
            pictures = [scene.render(camera).astype(int) for camera in scene.cameras]
            return np.array(pictures), scene.joint_positions()
    pytest.fail("The demonstrator never came there.")


def assert_alike(first, second):
    assert (np.abs(first[0] - second[0]).max(axis=-1) > 40).mean() < 0.01
    assert first[1] == pytest.approx(second[1], abs=0.003)


@pytest.fixture
def one_layout(monkeypatch):
    """Every seed draws the same room and mats, and things stand in the middle of their mats."""
    default_rng = np.random.default_rng
    monkeypatch.setattr(np.random, "default_rng", lambda _: default_rng(0))
    for module in (swapping, pouring):
        monkeypatch.setattr(module, "spot_on", lambda mat, _: mat)


def test_one_swap_after_its_first_move_looks_like_another_after_its_second(one_layout):
    scene = scene_of("object_swapping")

    def after(move):
        def reached(command):
            tool = scene.kinematics.locate(command)
            between = np.allclose(tool, swapping._BETWEEN_MOVES_M, atol=1e-5)
            return between and move in scene.outcome().events

        return reached

    assert_alike(until(scene, 0, after("move_1")), until(scene, 1, after("move_2")))


def test_a_tipped_jug_looks_the_same_from_either_mat(one_layout):
    scene = make_scene("water_pouring")
    for bead in range(vessels.BEADS):  # They slosh, and never lie twice in the same way.
        scene.model.geom_rgba[scene.model.body(f"bead{bead}").geomadr, 3] = 0

    def tipping(command):
        return command[WRIST] > 0.3

    assert_alike(until(scene, 0, tipping), until(scene, 1, tipping))


@pytest.mark.parametrize("task", TASKS)
def test_a_real_benchs_config_still_extends_the_task(task, tmp_path):
    (tmp_path / "mine.yaml").write_text(
        f"extends: {task}\nname: mine\nholds_s: [2.0]\nrobot: {{joints: [lift, jaw]}}\n"
        "cameras: [{name: front, topic: front/image_raw}]\n"
    )
    config = load_config(tmp_path / "mine.yaml")
    assert config.max_duration_s == {"object_swapping": 60, "water_pouring": 45}[task]
    assert (config.training.steps, config.training.weights_dtype) == (20000, "float32")
