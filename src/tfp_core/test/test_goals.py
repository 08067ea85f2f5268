"""Goal values: how they are declared, typed and drawn, and how they reach the network."""

import json
from pathlib import Path

import numpy as np
import pytest

from goal_tasks import goal_config
from served import serving
from tfp_core.checkpoint import Checkpoint, load_checkpoint
from tfp_core.config import load_config
from tfp_core.config.goals import draw_goal, format_goal, parse_goal
from tfp_core.errors import TfpError
from tfp_core.runner import Runner
from tfp_core.runtimes import make_runtime
from tfp_core.serving.released import released_description
from tiny_policies import observations, random_checkpoint

FORMAT_1 = Path(__file__).parent / "formats" / "checkpoint_1"
TIMES_S = [0.0, 0.1, 0.35, 0.4]


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    config = goal_config({"depth_m": [-0.1, 0.1], "hold_s": [1.1, 5.9]})
    return random_checkpoint(tmp_path_factory.mktemp("goals"), config)


def episode(runner, **goal):
    runner.reset(goal={"hold_s": 2, "depth_m": 0, **goal})
    last = [runner.query(observation) for observation in observations(TIMES_S)][-1]
    return last.chunk.positions, last.state


@pytest.mark.parametrize(
    "texts", [["a=7.5,b=-2"], ["a = 7.50 ; b=-2e0"], ["a=+7.5", "b=-2."], [" a=7.5 b=-2 a=7.5,"]]
)
def test_the_way_a_goal_is_typed_makes_no_difference(texts):
    assert parse_goal(*texts) == {"a": 7.5, "b": -2}
    assert format_goal(parse_goal(*texts)) == "a=7.5, b=-2"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("7.5", "Give NAME=NUMBER"),
        ("a=7,5", "Give NAME=NUMBER"),
        ("a=7.5s", "a number alone"),
        ("a=nan", "a number alone"),
        ("a=1e999", "a number alone"),
        ("a=", "a number alone"),
        ("a=1,a=2", "given twice"),
    ],
)
def test_an_ambiguous_goal_is_refused(text, message):
    with pytest.raises(TfpError, match=message):
        parse_goal(text)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("holds_s=[hold]", "'hold' is neither a number nor in goals"),
        ("holds_s=[-1]", "greater than 0"),
        ("goals.hold_s=[30, 2]", r"must be \[lowest, highest\]"),
        ("goals.hold_s=[0, 2]", "its lowest must be greater than 0"),
        ("goals.2x=[0, 2]", "must start with a letter"),
        ("model.memory.kind=none", "model.countdown needs"),
    ],
)
def test_a_faulty_declaration_is_named(override, message):
    with pytest.raises(TfpError, match=message):
        load_config("timed_steeping", [override])


def test_a_config_can_fix_the_hold_that_it_inherited_as_a_goal():
    assert load_config("timed_steeping").holds_for({"hold_s": 7.5}) == (7.5,)
    fixed = load_config("timed_steeping", ["goals=null", "holds_s=[180]"])
    assert (fixed.goals, fixed.holds_for()) == ({}, (180,))


@pytest.mark.parametrize("first", [0, 1_000_000, 2**62])
def test_a_few_seeds_cover_every_range(first):
    ranges = {"hold_s": (2, 30), "depth_m": (-0.01, 0.02)}
    goals = [draw_goal(ranges, seed) for seed in range(first, first + 30)]
    for name, (lowest, highest) in ranges.items():
        gaps = np.diff([lowest, *sorted(goal[name] for goal in goals), highest])
        assert 0 <= gaps.min() <= gaps.max() < (highest - lowest) / 12
    assert draw_goal(ranges, first, {"hold_s": 4}) == {**goals[0], "hold_s": 4}


def test_the_goal_reaches_the_memory_and_the_actions_alike_in_every_runtime(checkpoint):
    eager = Runner(checkpoint, runtime="torch")
    base = episode(eager)
    with serving(checkpoint) as server:
        remote = load_checkpoint(f"tfp://{server.address}")
        others = Runner(checkpoint, runtime="onnx"), Runner(remote)
        for goal in ({"hold_s": 5.9}, {"depth_m": -0.1}):  # float32 rounds both outwards
            expected = episode(eager, **goal)
            assert all(np.abs(a - b).max() > 1e-3 for a, b in zip(base, expected, strict=True))
            for runner in others:
                for found, wanted in zip(episode(runner, **goal), expected, strict=True):
                    np.testing.assert_allclose(found, wanted, atol=1e-4)
        blank = np.zeros(8, np.float32), 0.1, np.zeros((16, 2), np.float32), ""
        with pytest.raises(TfpError, match="hold_s=7 is outside"):
            make_runtime(remote).infer(next(observations([0])), *blank, np.float32([0, 7]))


def test_a_runner_takes_only_whole_goals_within_the_trained_range(checkpoint):
    info = checkpoint.info.model_copy(update={"trained_goals": {"hold_s": (2.0, 4.0)}})
    runner = Runner(Checkpoint(checkpoint.path, info), runtime="torch")
    with pytest.raises(TfpError, match="depth_m is missing"):
        runner.query(next(observations([0])))
    with pytest.raises(TfpError, match=r"hold_s=4.5 is outside .* Give 2 to 4"):
        episode(runner, hold_s=4.5)
    with pytest.raises(TfpError, match="Did you mean 'hold_s'"):
        episode(runner, hold=3)


def test_words_that_the_backbone_cannot_read_draw_a_warning(checkpoint):
    warning = checkpoint.info.instruction_warning
    assert "reads no language. Ask through its goals: depth_m, hold_s" in warning("Dip for 8 s.")
    assert warning("") == warning(" dip  it") == ""


def test_a_released_client_gets_no_key_that_it_would_refuse(checkpoint):
    def keys(data, path=""):
        if isinstance(data, list):
            return {key for item in data for key in keys(item, path)}
        items = data.items() if isinstance(data, dict) else ()
        return {key for k, v in items for key in {f"{path}.{k}", *keys(v, f"{path}.{k}")}}

    info = load_checkpoint(FORMAT_1).info
    described = released_description(info.model_copy(update={"step": 5}))
    assert type(info).model_validate(described) == info
    stored = keys(json.loads((FORMAT_1 / "checkpoint.json").read_text()))
    assert stored <= keys(described)
    later = {"step", "goals", "trained_goals", "countdown", "waits", "commands", "environment"}
    assert not later & {key.rpartition(".")[2] for key in keys(described)}
    assert "goals" in released_description(checkpoint.info)["config"]  # which it must refuse
