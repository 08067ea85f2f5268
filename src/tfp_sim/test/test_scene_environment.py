"""The Gymnasium environment and the observation schedules."""

import itertools
from collections import Counter

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from tfp_core.errors import TfpError
from tfp_sim.demonstration import demonstrate
from tfp_sim.scenes import make_scene
from tfp_sim.schedules import intervals_s

ID = "tfp_sim.environment:tfp/TeaSteeping-v0"


@pytest.mark.filterwarnings("ignore:.*symmetric and normalized")  # actions are in SI units
@pytest.mark.parametrize("schedule", ["10hz", "jitter"])
def test_gymnasium_accepts_the_environment(schedule):
    with gymnasium.make(ID, schedule=schedule) as env:
        check_env(env.unwrapped)


def run(env, seed, act):
    observation, info = env.reset(seed=seed)
    rewards, terminated, truncated = [], False, False
    while not (terminated or truncated):
        before_s = info["time_s"]
        observation, reward, terminated, truncated, info = env.step(act(observation, before_s))
        assert observation in env.observation_space
        assert observation["dt_s"][0] == pytest.approx(info["time_s"] - before_s)
        rewards.append(reward)
    return sum(rewards), terminated, truncated, info


def test_the_demonstration_of_a_seed_solves_that_seed():
    commands = np.array(list(demonstrate(make_scene("tea_steeping"), 5)), np.float32)
    with gymnasium.make(ID, schedule="jitter") as env:
        *ending, info = run(env, 5, lambda _, at_s: commands[round(at_s * 100)])
    assert ending == [1, True, False]
    assert info["is_success"]
    assert info["quantities"]["immersion"] == pytest.approx(3.0, abs=0.2)


def test_standing_still_is_truncated_at_the_timeout():
    with gymnasium.make(ID, schedule="5hz") as env:
        start = env.reset(seed=0)[0]["joints"]
        *ending, info = run(env, 0, lambda *_: start)
    assert ending == [0, False, True]
    assert info["time_s"] == 15


@pytest.mark.parametrize(
    ("name", "chances"),
    [
        ("10hz", {0.1: 1}),
        ("5hz", {0.2: 1}),
        ("jitter", dict.fromkeys([0.05, 0.1, 0.15, 0.2], 0.25)),
        ("dropout", {0.1: 0.6, 0.2: 0.2, 0.4: 0.2}),
    ],
)
def test_schedules_are_the_papers(name, chances):
    drawn = Counter(itertools.islice(intervals_s(name, np.random.default_rng(0)), 4000))
    assert {key: count / 4000 for key, count in drawn.items()} == pytest.approx(chances, abs=0.03)


def test_an_unknown_schedule_is_named_at_once():
    with pytest.raises(TfpError, match="Did you mean 'jitter'"):
        intervals_s("jiter", np.random.default_rng(0))
