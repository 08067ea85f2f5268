"""Training pi0.5: what learns, what stays frozen, what is cached and what is stored."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from sample_takes import ns, write_take
from tfp_core.checkpoint import load_checkpoint
from tfp_core.errors import TfpError
from tfp_core.policy import Policy
from tfp_core.runner import Runner
from tfp_training.cli import main
from tfp_training.data.episode import Episode
from tfp_training.training.batches import make_batch
from tfp_training.training.features import FeatureCache
from tfp_training.training.histories import nominal_history
from tfp_training.training.loss import HistoryLoss
from tfp_training.training.run import train
from tiny_pi05 import UNIT, needs_pi05, pi05_config, pi05_policy, save_base

pytestmark = needs_pi05

DELAY_S = 1.0
STILL = {"state_noise": 0, "image_shift": 0, "colour_jitter": 0, "validation_fraction": 0}


def cued(cue_s, period_s=0.1):
    """A lamp shines for 0.2 s, and the lift goes up a second after. Nothing else ever changes."""
    times = np.arange(0, 3.01, period_s)
    lit = (times > cue_s - 0.01) & (times < cue_s + 0.19)
    pictures = np.zeros((len(times), 24, 32, 3), np.uint8) + 255 * lit[:, None, None, None]
    stamps = np.array([ns(t) for t in times])
    actions = np.stack([times > cue_s + DELAY_S - 0.01, 0 * times], 1).astype(np.float32)
    images = dict.fromkeys(("static", "wrist"), pictures.astype(np.uint8))
    name = f"cued {cue_s:.1f} {period_s}"
    return Episode(Path(name), name, "simulated", "", stamps, images, 0 * actions, stamps, actions)


def batch_of(episodes, config, pooled=None):
    histories = [nominal_history(episode, config) for episode in episodes]
    rngs = [np.random.default_rng(lane) for lane in range(len(episodes))]
    return make_batch(histories, rngs, config, UNIT, augment=False, pooled=pooled)


def timing_errors_s(checkpoint, cues_s):
    """For each cue, by how much the time that the policy keeps the lift down is off."""
    runner, errors = Runner(checkpoint), []
    for cue_s in cues_s:
        runner.reset()
        episode = cued(cue_s)
        queries = (runner.query(episode.observation(i)) for i in range(len(episode)))
        down_s = 0.1 * sum(query.chunk.positions[0, 0] < 0.5 for query in queries)
        errors.append(abs(down_s - cue_s - DELAY_S))
    return errors


def test_it_learns_to_wait_a_second_and_without_memory_cannot(tmp_path):
    episodes = [cued(cue_s) for cue_s in (0.2, 0.4, 0.6, 0.8, 1.0, 1.2, 1.4, 1.6)]
    recipe = {"steps": 300, "learning_rate": 2e-2, "warmup_steps": 10, "cadence_s": None}
    recipe |= {"episodes_per_step": 2, "queries_per_episode": 16, "ema_decay": 0.9, **STILL}
    errors_s = {}
    for kind in ("tfp", "none"):
        config = pi05_config(sizes={"layers": 1}, memory={"kind": kind, "tau_max_s": 3}, **recipe)
        train(config, episodes, tmp_path / kind, cpu=True)
        errors_s[kind] = timing_errors_s(load_checkpoint(tmp_path / kind), (0.3, 0.7, 1.1, 1.5))
    # Lifting at the best fixed moment would be off by 0.4 s on average.
    assert np.mean(errors_s["tfp"]) < 0.2 and np.mean(errors_s["none"]) > 0.35, errors_s


def test_gradients_reach_both_heads_through_the_whole_history_and_nothing_frozen():
    config, policy = pi05_config(queries_per_episode=1), pi05_policy()
    cache = FeatureCache(policy.backbone, config, torch.device("cpu"))
    batch = batch_of([cued(0.4)], config, cache)
    batch = replace(batch, queries=torch.tensor([20]), pooled=batch.pooled.requires_grad_())
    HistoryLoss(policy)(batch, policy.memory.initial_state())[0].backward()
    assert (batch.pooled.grad.abs().sum(1) > 0).tolist() == [True] * 21 + [False] * 10
    for head in (policy.memory.candidate_head, policy.memory.tau_head):
        assert head.weight.grad.abs().sum() > 0
    for name, weight in policy.named_parameters():
        assert (weight.grad is None) == (".vlm." in name), name


def test_when_nothing_is_frozen_every_trained_weight_has_a_gradient():
    # Training on several processes waits for each of them.
    for memory in ({}, {"kind": "none"}):
        policy = pi05_policy(backbone={"freeze_vision_language": False}, memory=memory)
        batch = batch_of([cued(0.4)], pi05_config(memory=memory, queries_per_episode=2))
        HistoryLoss(policy)(batch, policy.memory.initial_state())[0].backward()
        assert policy.backbone.pooling_key() is None
        assert all((w.grad is not None) == w.requires_grad for w in policy.parameters())
        assert policy.backbone.pi05.model.vlm.multi_modal_projector.linear.weight.grad.any()


def test_cached_features_give_the_same_loss_and_are_computed_once(monkeypatch):
    config, policy = pi05_config(queries_per_episode=3), pi05_policy()
    episodes, start = [cued(0.2), cued(1.0, 0.05)], policy.memory.initial_state(2)
    cached = batch_of(episodes, config, FeatureCache(policy.backbone, config, torch.device("cpu")))
    assert (len(cached.images["wrist"]), len(cached.pooled)) == (6, 62)
    loss = HistoryLoss(policy)
    torch.testing.assert_close(loss(cached, start), loss(batch_of(episodes, config), start))

    other = Policy(config, UNIT).backbone
    theirs = FeatureCache(other, config, torch.device("cpu"))(episodes[0])
    monkeypatch.setattr(policy.backbone, "pool", None)
    ours = FeatureCache(policy.backbone, config, torch.device("cpu"))(episodes[0])
    assert np.array_equal(ours, cached.pooled[:31]) and not np.allclose(ours, theirs)


def test_points_past_the_end_of_an_episode_have_no_loss():
    config, policy = pi05_config(queries_per_episode=31), pi05_policy()
    batch, errors = batch_of([cued(0.4)], config), []
    compute = policy.backbone.errors
    policy.backbone.errors = lambda *given: errors.append(compute(*given)) or errors[0]
    loss, _ = HistoryLoss(policy)(batch, policy.memory.initial_state())
    assert not batch.labelled.all()
    torch.testing.assert_close(loss, errors[0][batch.labelled].mean())


def test_a_checkpoint_stores_what_was_trained_and_names_an_unchanged_base(tmp_path, monkeypatch):
    original, out, made = save_base(base := tmp_path / "base"), tmp_path / "run", []
    monkeypatch.setattr(
        "tfp_training.training.run.Policy", lambda *given: made.append(Policy(*given)) or made[-1]
    )
    config = pi05_config({"base": str(base)}, steps=3, queries_per_episode=2, warmup_steps=0)
    episodes = [cued(0.2), cued(0.4)]
    train(config, episodes, out, cpu=True)
    stored, loaded = load_file(out / "weights.safetensors"), load_checkpoint(out)
    assert loaded.info.config.model.backbone.base == str(base)
    assert not any(".vlm." in name for name in [*stored, *load_file(out / "resume.safetensors")])
    for policy in (made[0], loaded.policy):
        for name, weight in policy.backbone.pi05.named_parameters():
            assert torch.equal(weight, original.get_parameter(name)) == (".vlm." in name), name

    save_base(base, seed=1)
    with pytest.raises(TfpError, match="trained on other base weights"):
        _ = load_checkpoint(out).policy
    with pytest.raises(TfpError, match="trained on other base weights"):
        train(config, episodes, out, resume=True, cpu=True)


def test_from_scratch_the_frozen_weights_are_stored_too(tmp_path):
    half = {"frozen_dtype": "bfloat16"}
    config = pi05_config(half, steps=1, queries_per_episode=2, precision="bf16")
    train(config, [cued(0.2)], tmp_path, cpu=True)
    first, second = (load_checkpoint(tmp_path).policy.state_dict() for _ in range(2))
    torch.testing.assert_close(first, second, atol=0, rtol=0)


def test_the_tiny_config_trains_and_replays_on_each_takes_instruction(
    tmp_path, capsys, monkeypatch
):
    from tfp_core.backbones.pi05.prompts import Tokenizer

    prompts, tokenize = set(), Tokenizer.__call__
    monkeypatch.setattr(
        Tokenizer, "__call__", lambda *given: prompts.update(given[1]) or tokenize(*given)
    )
    take = write_take(tmp_path / "take", instruction="Dunk the bag.")
    run = ["--data", str(take), "--out", str(tmp_path / "run"), "--steps", "2", "--cpu"]
    assert main(["train", "pi05_tiny", *run, "robot.joints=[lift, grip]"]) == 0
    assert prompts == {"Dunk the bag."}
    assert main(["replay", str(tmp_path / "run"), str(take), "--schedule", "5hz", "--json"]) == 0
    assert len(json.loads(capsys.readouterr().out)["episodes"][0]["queries"]) == 31
    assert prompts == {"Dunk the bag."}
