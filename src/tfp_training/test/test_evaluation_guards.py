"""A simulated trial meets the guards that the live driver has."""

import itertools
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from tfp_core.config import load_config
from tfp_core.motion import Chunk
from tfp_sim import a1
from tfp_sim.scenes import Outcome, Scene
from tfp_training.evaluation import run_trial

CONFIG = load_config("tea_steeping").model_copy(update={"cameras": ()})


class Servos:
    """A scene of four seconds. Joint 1 meets an obstacle at `most_rad`."""

    arm = a1.A1
    box_m = Scene.box_m
    actuation_delay_s = Scene.actuation_delay_s
    chunk_timeout_s = Scene.chunk_timeout_s

    def __init__(self, most_rad=np.inf):
        self.most_rad = most_rad

    def reset(self, seed):
        self.commands = [a1.HOME]

    def step(self, command, dt_s):
        self.commands.append(command)

    def joint_positions(self):
        return np.append(min(self.commands[-1][0], self.most_rad), self.commands[-1][1:])

    def outcome(self):
        return replace(Outcome(reason="timed out"), done=len(self.commands) > 400)


def trial(scene, path):
    """`path` maps seconds since the start to joints."""

    def query(observation):
        times_ns = observation.stamp_ns + np.arange(16) * 100_000_000
        positions = np.array([path(time_ns / 1e9 - 1) for time_ns in times_ns])
        return SimpleNamespace(
            chunk=Chunk(observation.stamp_ns, times_ns, a1.JOINT_NAMES, positions)
        )

    info = SimpleNamespace(goal_ranges={})
    runner = SimpleNamespace(config=CONFIG, info=info, reset=lambda goal: None, query=query)
    return run_trial(scene, runner, 0, itertools.repeat(0.1))


def toward(goal):
    return lambda time_s: a1.HOME + (goal - a1.HOME) * min(time_s / 3, 1)


def test_a_command_below_the_table_is_met_at_the_table():
    scene = Servos()
    trial(scene, toward(a1.Kinematics().reach((0.3, 0.1, -0.02), a1.HOME)))
    tools = a1.tool_position(scene.commands)
    assert tools[:, 2].min() >= 0 and tools[-1] == pytest.approx((0.3, 0.1, 0), abs=0.001)


def test_a_command_stays_in_the_box():
    scene = Servos()
    trial(scene, toward(np.array([0, 1.6, -3.1, 0, 0, 0, 0])))
    highest_m = a1.tool_position(scene.commands)[:, 2].max()
    assert Scene.box_m[1][2] - 0.001 < highest_m <= Scene.box_m[1][2]


def test_a_policy_that_starts_far_from_the_arm_moves_nothing():
    scene = Servos()
    trial(scene, lambda _: a1.HOME + np.eye(7)[0] * 0.6)
    assert np.ptp(scene.commands, axis=0).max() == 0


def test_pressing_into_an_obstacle_ends_the_trial():
    outcome = trial(Servos(most_rad=0.1), toward(a1.HOME + np.eye(7)[0]))
    assert outcome.done and not outcome.success and "tracking error: arm_joint1" in outcome.reason
