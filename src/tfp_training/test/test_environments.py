import json
from dataclasses import replace
from typing import ClassVar

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from tfp_core.checkpoint import load_checkpoint
from tfp_core.config import EnvironmentConfig
from tfp_core.runner import Runner
from tfp_training.cli import main
from tfp_training.confidence import mean_interval
from tfp_training.environments import open_environment, run_episode
from tiny_policies import random_checkpoint

SETTINGS = {
    "id": "Ramp-v0",
    "cameras": {"static": "pixels.front", "wrist": "pixels.front"},
    "state": ["lift", "grip"],
    "step_s": 0.025,
    "max_steps": 10,
}


class Ramp(gymnasium.Env):
    """Its rewards are 1, 2, 3, 2, 1, ..., and from an even seed it succeeds at the peak."""

    action_space = spaces.Box(-1, 1, (2,))
    observation_space = spaces.Dict(
        pixels=spaces.Dict(front=spaces.Box(0, 255, (48, 64, 3), np.uint8)),
        lift=spaces.Box(-1, 1, (1,)),
        grip=spaces.Box(-1, 1, (1,)),
    )
    metadata: ClassVar = {"render_modes": []}

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        print("Welcome")
        self.observation_space.seed(seed)
        self.actions, self.even = [], seed % 2 == 0
        return self.observation_space.sample(), {}

    def step(self, action):
        assert self.action_space.contains(action)
        self.actions.append(action)
        reward = 3.0 - abs(len(self.actions) - 3)
        info = {"is_success": self.even and reward == 3}
        return self.observation_space.sample(), reward, False, False, info


gymnasium.register("Ramp-v0", Ramp)


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    return random_checkpoint(tmp_path_factory.mktemp("checkpoint"))


@pytest.fixture
def evaluate(tmp_path, checkpoint):
    def evaluate(*arguments, **changes):
        path = tmp_path / "environment.yaml"
        path.write_text(json.dumps(SETTINGS | changes))
        return main(["evaluate", str(checkpoint.path), "--environment", str(path), *arguments])

    return evaluate


@pytest.mark.parametrize(
    ("rule", "score"), [("return", -1), ("best_reward", 3), ("last_reward", -4)]
)
def test_any_environment_is_scored_by_the_rule_that_is_named(evaluate, capsys, rule, score):
    assert evaluate("--trials", "3", "--json", score=rule) == 0
    (result,) = json.loads(capsys.readouterr().out)["results"]
    assert (result["score"], result["successes"], result["trials"]) == (score, 2, 3)
    assert [(e["seed"], e["steps"]) for e in result["episodes"]] == [
        (seed, 10) for seed in (100_000, 100_001, 100_002)
    ]


def test_an_environment_that_reports_no_success_is_given_no_rate(evaluate, capsys):
    assert evaluate("--trials", "1", success="won") == 0
    assert "Success: not reported" in capsys.readouterr().out


def test_chunks_are_followed_between_queries_and_kept_in_the_action_space(checkpoint):
    runner, intervals_s = Runner(checkpoint), []
    ask = runner.query

    def query(observation):
        answer = ask(observation)
        intervals_s.append(answer.dt_s)
        ramp = np.stack([0.4 * np.arange(16), np.full(16, 5.0)], axis=1)
        return replace(answer, chunk=replace(answer.chunk, positions=ramp))

    runner.query, settings = query, EnvironmentConfig(**SETTINGS)
    environment = open_environment(settings, runner.config)
    run_episode(environment, settings, runner, seed=0)
    assert intervals_s == [0.1, 0.1, 0.1]
    expected = [[0.1 * (step % 4), 1.0] for step in range(10)]
    np.testing.assert_allclose(environment.unwrapped.actions, expected, atol=1e-6)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"id": "Rump-v0"}, "with --import"),
        ({"id": "gym_absent/Task-v0"}, "Cannot import gym_absent"),
        ({"id": "this/Task-v0"}, "with --import"),
        ({"id": "this:Task-v0"}, "names a module"),
        ({"id": "CartPole-v1"}, "takes Discrete(2), but the policy commands 2 joints"),
        ({"options": {"slope": 2}}, "slope"),
        ({"cameras": {}}, "has no key 'static'. Choose from: grip, lift, pixels"),
        ({"cameras": {"static": "lift"}}, "needs uint8 of shape (height, width, 3)"),
        ({"state": ["lift"]}, "gives 1 values for 2 joints"),
    ],
)
def test_a_misfit_is_one_message(evaluate, capsys, changes, message):
    assert evaluate(**changes) == 2
    assert message in capsys.readouterr().err


def test_the_shipped_policy_pushes_the_t(capsys):
    assert load_checkpoint("pusht").info.config.model.memory.kind == "tfp"
    assert main(["evaluate", "pusht", "--trials", "6", "--json"]) == 0
    (result,) = json.loads(capsys.readouterr().out)["results"]
    assert result["score"] > 0.5  # a pusher that stays where it is scores about 0.1


def test_mean_interval():
    assert mean_interval([1, 2, 3]) == pytest.approx((-0.4841, 4.4841), abs=1e-4)
    assert mean_interval([1]) is None
