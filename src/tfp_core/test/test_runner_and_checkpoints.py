import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

from sample_takes import ns
from tfp_core.checkpoint import load_checkpoint
from tfp_core.errors import TfpError
from tfp_core.runner import Runner
from tfp_core.sensing.observation import Observation
from tiny_policies import observations, random_checkpoint, tiny_config

TIMES_S = [0.0, 0.1, 0.15, 0.55, 0.7]
SAMPLE = Path(__file__).parent / "formats" / "checkpoint_1"


@pytest.fixture
def checkpoint(tmp_path):
    return random_checkpoint(tmp_path / "policy")


def run(runner, times_s=TIMES_S):
    return [runner.query(observation) for observation in observations(times_s)]


def actions(queries):
    return np.array([query.chunk.positions for query in queries])


def test_intervals_come_from_stamps_and_chunks_have_absolute_times(checkpoint):
    queries = run(Runner(checkpoint))
    assert [query.dt_s for query in queries] == [0.1, 0.1, 0.05, 0.4, 0.15]
    assert queries[3].chunk.times_ns[[0, -1]].tolist() == [ns(0.55), ns(2.05)]


def test_interventions(checkpoint):
    assert [q.dt_s for q in run(Runner(checkpoint, clock_scale=2))] == [0.2, 0.2, 0.1, 0.8, 0.3]
    assert {q.dt_s for q in run(Runner(checkpoint, fixed_dt_s=0.1))} == {0.1}
    first, runner = next(observations([0])), Runner(checkpoint, clear_memory=True)
    states = [runner.query(Observation(ns(t), first.images, first.state)).state for t in (0, 0.1)]
    np.testing.assert_array_equal(*states)
    with pytest.raises(TfpError, match="clock scale"):
        Runner(checkpoint, clock_scale=0)


def test_warm_up_and_earlier_episodes_leave_no_trace(checkpoint):
    runner = Runner(checkpoint)
    first = actions(run(runner))
    runner.warm_up()
    assert not runner.snapshot().memory.any()
    np.testing.assert_array_equal(actions(run(runner)), first)


def test_an_unchanged_scene_advances_the_memory_at_every_query(checkpoint):
    runner, seen = Runner(checkpoint), next(observations([0]))
    states = [
        runner.query(Observation(ns(i / 10), seen.images, seen.state)).state for i in range(91)
    ]
    assert np.abs(np.diff(states, axis=0)).max(axis=1).min() > 0


def test_a_failed_query_leaves_the_episode_as_it_was(checkpoint):
    runner, seen = Runner(checkpoint), next(observations([0]))
    runner.query(seen)
    before = runner.snapshot()
    with pytest.raises(ValueError, match="not after"):
        runner.query(seen)
    with pytest.raises(TfpError, match="not finite"):
        runner.query(Observation(ns(1), seen.images, np.array([np.nan, 0.0])))
    assert runner.snapshot() is before


@pytest.mark.parametrize(
    ("backbone", "memory"),
    [
        ({"patch": 4, "pooling": "both"}, {}),
        ({"objective": "flow", "points_per_token": 3}, {"time_constants": "softplus"}),
        ({"objective": "noise", "pooling": "keypoints"}, {"kind": "none"}),
        ({"solver_steps": 1, "blocks": 1, "points_per_token": 16}, {}),
        ({"solver_steps": 5, "blocks": 3, "temperature": 0.5}, {}),
    ],
)
def test_onnx_agrees_with_pytorch_over_an_episode(tmp_path, backbone, memory):
    checkpoint = random_checkpoint(tmp_path, tiny_config(backbone, memory))
    times_s = np.arange(90) / 10
    onnx, eager = (run(Runner(checkpoint, runtime=name), times_s) for name in ("onnx", "torch"))
    np.testing.assert_allclose(actions(onnx), actions(eager), atol=1e-4)
    np.testing.assert_allclose(onnx[-1].state, eager[-1].state, atol=1e-4)


@pytest.mark.parametrize("objective", ["clean", "flow", "noise"])
def test_each_solver_finds_the_chunk_that_a_perfect_denoiser_knows(tmp_path, objective):
    config = tiny_config({"objective": objective, "solver_steps": 5})
    backbone, clean = random_checkpoint(tmp_path, config).policy.backbone, torch.randn(1, 16, 2)
    start = torch.randn(1, 16, 2)

    def perfect(noisy, level, condition):
        signal, spread = backbone.objective.mix(level)
        return backbone.objective.target(clean, (noisy - signal * clean) / spread)

    backbone.denoiser.forward = perfect
    blank = torch.zeros(1, 16)
    torch.testing.assert_close(backbone.sample(blank, blank, start), clean, atol=1e-4, rtol=0)
    assert backbone.errors(blank, blank, clean, start, torch.tensor([0.3])).max() < 1e-8


def test_a_moved_checkpoint_acts_the_same(checkpoint, tmp_path):
    expected = actions(run(Runner(checkpoint, runtime="torch")))
    moved = load_checkpoint(shutil.move(checkpoint.path, tmp_path / "elsewhere"))
    np.testing.assert_array_equal(actions(run(Runner(moved, runtime="torch"))), expected)


def test_format_1_still_gives_the_same_actions():
    expected = json.loads((SAMPLE / "expected_actions.json").read_text())
    np.testing.assert_allclose(
        actions(run(Runner(load_checkpoint(SAMPLE))))[-1], expected, atol=1e-4
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda info: info.pop("statistics"), "statistics: Field required"),
        (lambda info: info["statistics"].update(state_mean=[0]), "1 values for 2 joints"),
        (lambda info: info.update(format=99), "format 99"),
        (lambda info: info["config"]["model"]["memory"].update(channels=9), "wrong shape: memory"),
    ],
)
def test_a_damaged_description_is_fatal(checkpoint, change, message):
    path = checkpoint.path / "checkpoint.json"
    info = json.loads(path.read_text())
    change(info)
    path.write_text(json.dumps(info))
    with pytest.raises(TfpError, match=message):
        Runner(load_checkpoint(checkpoint.path))


def test_damaged_weights_are_fatal_even_after_a_good_export(checkpoint):
    Runner(checkpoint)
    path = checkpoint.path / "weights.safetensors"
    weights = {name: tensor.clone() for name, tensor in load_file(path).items()}
    weights["memory.renamed"] = weights.pop("memory.tau_head.bias")
    save_file(weights, path)
    with pytest.raises(
        TfpError, match=r"missing: memory.tau_head.bias; unexpected: memory.renamed"
    ):
        Runner(load_checkpoint(checkpoint.path))
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(TfpError, match="not a whole safetensors file"):
        Runner(load_checkpoint(checkpoint.path))
