import json
import os
import shutil
import socket
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from sample_takes import CONFIG, STATIC, WRIST, frames, messages, write_take
from tfp_core.checkpoint import CheckpointInfo, load_checkpoint
from tfp_core.checkpoint.weights import read_tensors
from tfp_core.errors import TfpError
from tfp_core.policy import Policy
from tfp_core.runner import Runner
from tfp_training.cli import main
from tfp_training.data.loading import load_dataset, load_episode
from tfp_training.training.batches import make_batch
from tfp_training.training.histories import Lanes, draw_history, nominal_history
from tfp_training.training.loss import HistoryLoss
from tfp_training.training.preparation import describe, split
from tfp_training.training.run import train
from tfp_training.training.soap import Soap
from tiny_policies import random_checkpoint, tiny_config

QUICK = {"steps": 8, "save_every": 3, "warmup_steps": 2, "queries_per_episode": 4}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("takes")
    for index in range(5):
        write_take(folder / f"take_{index}", messages(3 + index / 5, hold_s=0.2 + index / 5))
    return folder


@pytest.fixture(scope="module")
def episodes(data):
    return list(load_dataset([data], CONFIG).episodes)


def weights(folder):
    return load_file(folder / "weights.safetensors")


def config_file(tmp_path, config):
    path = tmp_path / "task.yaml"
    path.write_text(config.model_dump_json())
    return str(path)


def test_training_intervals_are_the_stamp_differences(tmp_path):
    rng = np.random.default_rng(0)
    times = np.cumsum([0.0, *rng.uniform(0.05, 0.2, 15), 0.4, *rng.uniform(0.05, 0.2, 15)])
    rows = messages(static=frames(STATIC, times), wrist=frames(WRIST, times))
    episode = load_episode(write_take(tmp_path / "take", rows), CONFIG)
    for _ in range(30):
        history = draw_history(episode, CONFIG, rng)
        assert history.dt_s[0] == 0.1
        assert (
            history.dt_s[1:].tolist() == (np.diff(episode.stamps_ns[history.frames]) / 1e9).tolist()
        )
        assert history.dt_s.max() >= 0.4


def test_step_by_step_inference_equals_sequence_training(tmp_path, episodes):
    checkpoint, rng = random_checkpoint(tmp_path), np.random.default_rng(1)
    config, policy = checkpoint.info.config, checkpoint.policy
    histories = [draw_history(episode, config, rng) for episode in episodes[:3]]
    assert len({len(history) for history in histories}) > 1
    batch = make_batch(histories, [rng] * 3, config, checkpoint.info.statistics, augment=False)
    _, trained = HistoryLoss(policy)(batch, policy.memory.initial_state(3))
    for history, expected in zip(histories, trained, strict=True):
        runner = Runner(checkpoint)
        queries = [runner.query(history.episode.observation(frame)) for frame in history.frames]
        assert [query.dt_s for query in queries] == history.dt_s.tolist()
        np.testing.assert_allclose(queries[-1].state, expected, atol=1e-5)


def test_segments_with_carried_memory_equal_the_whole_history(tmp_path, episodes):
    checkpoint = random_checkpoint(tmp_path)
    config, loss = (
        tiny_config(episodes_per_step=1, segment_length=7, cadence_s=None),
        HistoryLoss(checkpoint.policy),
    )

    def advance(history, memory):
        rngs = [np.random.default_rng(0)]
        return loss(make_batch([history], rngs, config, checkpoint.info.statistics, False), memory)[
            1
        ]

    lanes, memory, starts = Lanes(episodes[:1], config), torch.zeros(1, 8), []
    while lanes.progress[0][0] == 0:
        ((segment, start),) = lanes.advance()
        memory, starts = advance(segment, memory), [*starts, start]
    assert starts == [True, False, False, False, False] and not memory.requires_grad
    whole = advance(nominal_history(episodes[0], config), torch.zeros(1, 8))
    torch.testing.assert_close(memory, whole)


def test_actions_past_the_end_are_not_supervised(tmp_path, episodes):
    checkpoint = random_checkpoint(tmp_path)
    config = checkpoint.info.config
    history = nominal_history(episodes[0], config)
    batch = make_batch([history], [np.random.default_rng(0)], config, checkpoint.info.statistics)
    assert batch.labelled[batch.queries == len(history) - 1].sum(1).unique().tolist() == [1]
    checkpoint.policy.backbone.errors = lambda *_: (~batch.labelled)[..., None].float()
    assert HistoryLoss(checkpoint.policy)(batch, torch.zeros(1, 8))[0] == 0


def test_labels_are_the_chunk_then_the_lookahead_and_trail_by_the_arms_lag(tmp_path, episodes):
    config = tiny_config(action_lag_s=0.03)
    config = config.model_copy(
        update={"model": config.model.model_copy(update={"lookahead_s": (2.5,)})}
    )
    checkpoint, episode = random_checkpoint(tmp_path, config), episodes[0]
    history = nominal_history(episode, config)
    batch = make_batch([history], [np.random.default_rng(0)], config, checkpoint.info.statistics)
    offsets_ns = np.array([*range(0, 1600, 100), 2500]) * 1_000_000 - 30_000_000
    stamps_ns = episode.stamps_ns[history.frames[batch.queries]]
    actions, labelled = episode.actions_at(stamps_ns[:, None] + offsets_ns)
    np.testing.assert_allclose(batch.actions, actions, atol=1e-6)
    assert batch.labelled.tolist() == labelled.tolist() and labelled[:, -1].any()
    assert HistoryLoss(checkpoint.policy)(batch, torch.zeros(1, 8))[0].isfinite()
    chunk = Runner(checkpoint).query(episode.observation(0)).chunk
    assert len(chunk.times_ns) == len(chunk.positions) == 16


@pytest.mark.parametrize("kind", ["history", "gru_dt", "s4d_dt", "ltc_dt"])
def test_each_rival_trains_in_segments_under_mixed_precision(tmp_path, episodes, kind):
    recipe = {**QUICK, "steps": 3, "segment_length": 6, "precision": "bf16", "ema_decay": 0}
    info = train(tiny_config(memory={"kind": kind}, **recipe), episodes, tmp_path)
    torch.manual_seed(0)
    start, trained = Policy(info.config, info.statistics).memory, load_checkpoint(tmp_path).policy
    for before, after in zip(start.parameters(), trained.memory.parameters(), strict=True):
        assert torch.equal(before, after) != before.requires_grad


def test_soap_starts_as_adamw_and_then_does_better_on_correlated_inputs():
    def losses(kind):
        torch.manual_seed(0)
        inputs = torch.randn(64, 1) + 0.03 * torch.randn(64, 8)
        targets, layer = 30 * (inputs[:, :2] - inputs[:, 2:4]), torch.nn.Linear(8, 2)
        optimiser = kind(layer.parameters(), lr=0.3, betas=(0.9, 0.99), weight_decay=1e-4)
        for _ in range(600):
            optimiser.zero_grad()
            (loss := (layer(inputs) - targets).square().mean()).backward()
            optimiser.step()
            yield loss.item()

    rotated, plain = list(losses(Soap)), list(losses(torch.optim.AdamW))
    assert rotated[:20] == pytest.approx(plain[:20], rel=1e-3)
    assert rotated[-1] < plain[-1] / 2


def test_the_split_is_by_episode_and_statistics_ignore_held_out_ones(episodes):
    config = tiny_config(memory={"tau_min_s": None, "tau_max_s": None}, validation_fraction=0.4)
    training, held_out = split([*episodes, *episodes], config)
    info = describe(config, training, held_out)
    assert (len(info.trained_on), len(info.held_out)) == (3, 2)
    assert not {e.fingerprint for e in training} & {e.fingerprint for e in held_out}
    wild = [replace(episode, states=episode.states + 100) for episode in held_out]
    assert describe(config, training, wild).statistics == info.statistics
    mean = np.concatenate([episode.states for episode in training]).mean(0)
    np.testing.assert_allclose(info.statistics.state_mean, mean, atol=1e-6)
    memory = info.config.model.memory
    assert (memory.tau_min_s, memory.tau_max_s) == (0.1, max(e.duration_s for e in training))


@pytest.mark.parametrize(
    ("objective", "precision"), [("clean", "fp32"), ("flow", "fp32"), ("noise", "bf16")]
)
def test_each_objective_learns(tmp_path, episodes, objective, precision):
    recipe = {"steps": 40, "warmup_steps": 0, "learning_rate": 0.02, "episodes_per_step": 2}
    config, losses = tiny_config({"objective": objective}, precision=precision, **recipe), []
    train(config, episodes, tmp_path, report=lambda _, f: losses.append(f["loss/training"]))
    assert np.mean(losses[-5:]) < 0.8 * np.mean(losses[:2])
    assert list((tmp_path / "tensorboard").glob("events.*"))


@pytest.mark.parametrize(
    "recipe", [{}, {"segment_length": 5}, {"optimiser": "soap", "loss": "absolute", "steps": 24}]
)
def test_resuming_gives_the_same_weights(tmp_path, episodes, recipe):
    recipe = {**QUICK, **recipe}
    config = tiny_config(**recipe)
    train(config, episodes, tmp_path / "whole")

    def die(step, figures):
        if step == recipe["steps"] - 2:
            raise KeyboardInterrupt

    cut = tmp_path / "cut"
    with pytest.raises(KeyboardInterrupt):
        train(config, episodes, cut, report=die)
    assert load_checkpoint(cut).policy is not None
    (cut / ".weights.safetensors.1.partial").write_text("what a kill during a save leaves")
    with pytest.raises(TfpError, match="Add --resume"):
        train(config, episodes, cut)
    with pytest.raises(TfpError, match=r"training.seed was 0, and is now 1"):
        train(tiny_config(seed=1, **recipe), episodes, cut, resume=True)
    train(config.model_copy(update={"scene": "gained_since"}), episodes, cut, resume=True)
    torch.testing.assert_close(weights(cut), weights(tmp_path / "whole"), rtol=0, atol=0)


def test_fine_tuning_starts_from_the_parent_and_keeps_its_statistics(tmp_path, episodes):
    parent = random_checkpoint(tmp_path / "parent", origin="simulated")
    config = tiny_config(steps=1, learning_rate=1e-9)
    info = train(config, episodes, tmp_path / "child", parent=parent)
    assert (info.statistics, info.origin) == (parent.info.statistics, "mixed")
    torch.testing.assert_close(weights(tmp_path / "child"), weights(parent.path))
    with pytest.raises(TfpError, match="Cannot fine-tune: model"):
        train(tiny_config({"blocks": 2}), episodes, tmp_path / "other", parent=parent)


def test_two_processes_match_one(tmp_path, data, episodes):
    config = tiny_config(segment_length=12, **QUICK)
    train(config, episodes, tmp_path / "one")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    launcher = (
        f"torch.distributed.run --nproc-per-node 2 --master-addr 127.0.0.1 --master-port {port}"
    )
    arguments = [config_file(tmp_path, config), "--data", data, "--out", tmp_path / "two", "--cpu"]
    command = [sys.executable, "-m", *launcher.split(), "-m", "tfp_training", "train", *arguments]
    subprocess.run(command, check=True, env={**os.environ, "GLOO_SOCKET_IFNAME": "lo"})
    one, two = weights(tmp_path / "one"), weights(tmp_path / "two")
    # Attention ignores the keys' bias, so its gradient is rounding noise, which Adam magnifies.
    for both in (one, two):
        both["backbone.denoiser.blocks.0.attention_in.bias"][16:32] = 0
    torch.testing.assert_close(one, two, rtol=0, atol=1e-4)


def test_the_command_trains_and_never_overwrites(tmp_path, data, capsys):
    out = tmp_path / "run"
    arguments = ["train", config_file(tmp_path, tiny_config()), "--data", str(data), "--out"]
    assert main([*arguments, str(out), "--steps", "2", "model.memory.kind=none"]) == 0
    stored = json.loads((out / "checkpoint.json").read_text())
    assert (stored["config"]["model"]["memory"]["kind"], stored["origin"]) == ("none", "real")
    assert main([*arguments, str(data)]) == 2
    assert "is not empty" in capsys.readouterr().err


def test_a_run_saved_in_format_1_goes_on_as_it_would_have(tmp_path):
    sample, out = Path(__file__).parent / "formats" / "resume_1.safetensors", tmp_path / "run"
    config = CheckpointInfo.model_validate_json(read_tensors(sample)[1]["info"]).config
    out.mkdir()
    shutil.copy(sample, out / "resume.safetensors")
    episodes, losses = load_dataset([write_take(tmp_path / "take")], config).episodes, {}

    def report(step, figures):
        losses[step] = figures["loss/training"]

    train(config, episodes, out, resume=True, cpu=True, report=report)
    assert losses == pytest.approx({3: 0.448871, 4: 0.738287}, rel=1e-4)
