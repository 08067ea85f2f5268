"""The simulator as a ros2_control robot, on an arm that is not the A1."""

import numpy as np
import pytest

from tfp_core.config import load_config
from tfp_core.errors import TfpError
from tfp_driver.links.ros2_control.outputs import braking_trajectory
from tfp_driver.simulation.parameters import SimulatorParameters
from tfp_driver.simulation.world import World
from tfp_sim.scenes import SceneSettings

BLIND = {"scene": "tea_steeping_so101", "cameras": (), "camera_topics": (), "camera_formats": ()}


def test_the_servos_follow_only_sound_trajectories_that_are_meant_for_this_scene():
    log = []
    world = World(SimulatorParameters(**BLIND), log.append)
    start = world.scene.joint_positions()
    goal = start + np.eye(6)[0] * 0.1

    def turned_by(scene_id, message):
        world.follow(scene_id, message)
        for _ in range(50):
            world.step()
        return world.scene.joint_positions()[0] - start[0]

    sound = braking_trajectory(world.scene.arm.limits, goal, np.zeros(6))
    moving = braking_trajectory(world.scene.arm.limits, goal, np.zeros(6))
    moving.points[-1].velocities[0] = 0.1
    assert turned_by("an earlier scene", sound) == pytest.approx(0, abs=0.01)
    assert turned_by(world.scene_id, moving) == pytest.approx(0, abs=0.01)
    assert log == ["Trajectory refused: its last point moves."]
    assert turned_by(world.scene_id, sound) == pytest.approx(0.1, abs=0.01)
    world.reset(world.seed)
    assert turned_by("an earlier scene", sound) == pytest.approx(0, abs=0.01)


def test_scene_settings_must_be_json():
    with pytest.raises(TfpError, match="scene_settings is not JSON"):
        World(SimulatorParameters(**BLIND, scene_settings="{"))


def test_a_reset_gives_the_scene_its_goal_or_leaves_it_alone():
    settings = SceneSettings.of(load_config("timed_steeping")).model_dump_json()
    world = World(SimulatorParameters(**BLIND, scene_settings=settings))
    assert world.scene.holds_s == (world.goal["hold_s"],) == (16,)
    world.reset(3, {"hold_s": 7.5})
    with pytest.raises(TfpError, match="Give 2 to 30"):
        world.reset(4, {"hold_s": 31})
    assert (world.seed, world.scene.hold_bounds_s()) == (3, (7, 8))
