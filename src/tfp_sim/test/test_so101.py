"""The SO-101: its kinematics against the maker's, and its tea scene."""

import os
from pathlib import Path

import gymnasium
import mujoco
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from tfp_core.arm import Arm, Kinematics, Tool, Urdf, load_arm
from tfp_core.errors import TfpError
from tfp_sim.demonstration import demonstrate
from tfp_sim.scenes import make_scene
from tfp_sim.script import CAREFUL, SLOPPY
from tfp_sim.servos import JointMap, servo_model
from tfp_sim.so101 import SO101, TOOL_FRAME


@pytest.fixture(scope="module")
def scene():
    with make_scene("tea_steeping_so101") as made:
        yield made


@pytest.fixture(scope="module")
def makers():
    bags = os.environ.get("TFP_TEST_BAGS")
    if not bags or not (path := Path(bags).parent / "so101/so101_new_calib.urdf").is_file():
        pytest.skip("so101/so101_new_calib.urdf is not beside the folder TFP_TEST_BAGS")
    return Arm.from_urdf(Urdf.read(path), grippers=["gripper"], tools=[Tool(TOOL_FRAME)])


def test_arms_are_found_by_name():
    assert load_arm("so101") is SO101
    with pytest.raises(TfpError, match=r"no arm 'ur5'. The installed ones are: a1, .*so101"):
        load_arm("ur5")


# From the maker's MuJoCo model, so101_new_calib.xml.
@pytest.mark.parametrize(
    ("joints", "position", "direction"),
    [
        ([0, 0, 0, 0, 0], [0.39136, -1e-05, 0.22647], [1.0, 0.0, -0.0]),
        ([0.5, -0.8, 1.1, 0.4, -1.5], [0.23656, -0.09923, 0.07734], [0.6712, -0.3667, -0.6442]),
        ([-1.2, 0.9, -0.6, -1.3, 2.0], [0.17251, 0.32332, 0.26542], [0.1958, 0.5036, 0.8415]),
    ],
)
def test_the_tool_is_where_the_makers_model_has_it(joints, position, direction):
    kinematics = Kinematics(SO101)
    np.testing.assert_allclose(kinematics.locate(joints), position, atol=2e-5)
    np.testing.assert_allclose(kinematics.direction(joints), direction, atol=2e-4)


def test_every_link_of_our_model_is_where_the_makers_urdf_has_it(makers):
    assert SO101.joint_names == makers.joint_names
    np.testing.assert_array_equal(SO101.limits.lower, makers.limits.lower)
    np.testing.assert_array_equal(SO101.limits.upper, makers.limits.upper)
    models = [servo_model(arm) for arm in (SO101, makers)]
    ours, theirs = map(mujoco.MjData, models)
    rng = np.random.default_rng(0)
    for pose in rng.uniform(SO101.limits.lower, SO101.limits.upper, (100, 6)):
        for arm, model, data in zip((SO101, makers), models, (ours, theirs), strict=True):
            JointMap(arm, model).place(data, pose)
            mujoco.mj_kinematics(model, data)
        for link in makers.urdf.links:
            np.testing.assert_allclose(ours.body(link).xpos, theirs.body(link).xpos, atol=1e-6)
            np.testing.assert_allclose(ours.body(link).xmat, theirs.body(link).xmat, atol=1e-5)


@pytest.mark.parametrize("demonstrator", [CAREFUL, SLOPPY])
def test_demonstrations_succeed_within_the_drivers_limits(scene, demonstrator):
    for seed in range(4):
        commands = np.array(list(demonstrate(scene, seed, demonstrator)))
        assert scene.outcome().success
        assert (np.abs(np.diff(commands, axis=0)) / 0.01 <= SO101.limits.velocity).all()
        assert (np.abs(np.diff(commands, 2, axis=0)) / 0.01**2 <= SO101.limits.acceleration).all()


def test_the_rule_is_the_a1s(scene):
    a1 = make_scene("tea_steeping")
    assert type(scene._judge) is type(a1._judge)
    assert (scene.hold_bounds_s(), scene.timeout_s) == (a1.hold_bounds_s(), a1.timeout_s)


@pytest.mark.parametrize(("jaw_rad", "dropped"), [(0.04, False), (0.07, True)])
def test_opening_the_jaw_by_eight_millimetres_drops_the_infuser(scene, jaw_rad, dropped):
    scene.reset(0)
    scene.step([*scene.joint_positions()[:5], jaw_rad], 1.0)
    assert (scene.outcome().reason == "the gripper dropped the infuser") == dropped
    assert (scene.data.body("infuser").xpos[2] < 0.12) == dropped


def test_nothing_tells_the_time_while_the_tea_steeps(scene):
    commands = list(demonstrate(scene, 2))
    resting = round(scene.outcome().events["entered_tea"] * 100) + 100
    scene.reset(2)
    for command in commands[:resting]:
        scene.step(command)
    early = [scene.render(camera) for camera in scene.cameras]
    joints = scene.joint_positions()
    scene.step(commands[resting], 2.0)
    assert (np.array([scene.render(camera) for camera in scene.cameras]) != early).mean() < 1e-3
    np.testing.assert_allclose(scene.joint_positions(), joints, atol=1e-5)


@pytest.mark.filterwarnings("ignore:.*symmetric and normalized")  # actions are in SI units
def test_gymnasium_accepts_the_environment():
    with gymnasium.make("tfp_sim.environment:tfp/TeaSteepingSo101-v0") as env:
        assert env.action_space.shape == (6,)
        check_env(env.unwrapped)
