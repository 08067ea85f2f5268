"""The settings that people's takes need: relative actions, crops, and a memory that is doubted."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from sample_takes import CONFIG, messages, write_take
from tfp_core.checkpoint import load_checkpoint
from tfp_core.config import load_config
from tfp_core.policy import Policy
from tfp_core.runner import Runner
from tfp_training.data.loading import load_episode
from tfp_training.training.batches import make_batch
from tfp_training.training.histories import nominal_history
from tfp_training.training.labels import chunk_labels
from tfp_training.training.loss import HistoryLoss
from tfp_training.training.preparation import describe
from tfp_training.training.run import train
from tfp_training.training.validation import overfitting_advice
from tiny_policies import observations, random_checkpoint, tiny_config


@pytest.fixture(scope="module")
def episode(tmp_path_factory):
    return load_episode(write_take(tmp_path_factory.mktemp("takes") / "take", messages(6)), CONFIG)


def relative(config):
    model = config.model.model_copy(update={"relative_actions": True})
    return config.model_copy(update={"model": model})


def chunks(checkpoint, seen, runtime="torch"):
    runner = Runner(checkpoint, runtime=runtime)
    return np.array([runner.query(each).chunk.positions for each in seen])


def batch_of(episode, config, augment=True):
    statistics = describe(config, [episode], []).statistics
    histories, rngs = [nominal_history(episode, config)], [np.random.default_rng(0)]
    return make_batch(histories, rngs, config, statistics, augment), statistics


def test_relative_labels_are_offsets_from_the_joints_that_were_seen(episode):
    frames = np.array([3, 40])
    whole, _ = chunk_labels(episode, frames, tiny_config())
    offsets, _ = chunk_labels(episode, frames, relative(tiny_config()))
    assert offsets + episode.states[frames, None] == pytest.approx(whole, abs=1e-6)


def test_a_relative_policy_still_publishes_positions(tmp_path):
    seen = list(observations([0, 0.1, 0.3]))
    offsets = chunks(random_checkpoint(tmp_path / "plain"), seen)
    positions = chunks(random_checkpoint(tmp_path / "relative", relative(tiny_config())), seen)
    states = np.array([each.state for each in seen])
    assert positions == pytest.approx(offsets + states[:, None], abs=1e-5)


def test_a_cropping_policy_sees_the_middle_alone_in_every_runtime(tmp_path):
    checkpoint = random_checkpoint(tmp_path, relative(tiny_config({"crop": 0.75})))
    seen = list(observations([0, 0.1]))

    def blanked(columns):
        images = [{name: image.copy() for name, image in each.images.items()} for each in seen]
        for each in images:
            each["static"][:, :columns] = 0
        return [replace(each, images=new) for each, new in zip(seen, images, strict=True)]

    expected = chunks(checkpoint, seen)
    assert chunks(checkpoint, seen, "onnx") == pytest.approx(expected, abs=1e-4)
    assert np.array_equal(chunks(checkpoint, blanked(4)), expected)
    assert not np.array_equal(chunks(checkpoint, blanked(6)), expected)


def test_the_memory_is_doubted_in_training_and_not_in_validation(episode):
    config = tiny_config(memory_dropout=0.25, memory_noise=0.2, queries_per_episode=1000)
    batch, _ = batch_of(episode, config)
    assert batch.remembers.float().mean() == pytest.approx(0.75, abs=0.04)
    assert batch.memory_noise.std() == pytest.approx(0.2, abs=0.01)
    batch, _ = batch_of(episode, config, augment=False)
    assert batch.remembers.all() and not batch.memory_noise.any()


@pytest.mark.parametrize("remembers", [True, False])
def test_a_query_without_the_memory_teaches_it_nothing(episode, remembers):
    batch, statistics = batch_of(episode, tiny_config())
    policy = Policy(tiny_config(), statistics)
    for weight in policy.parameters():
        torch.nn.init.normal_(weight, std=0.1)
    batch = replace(batch, remembers=torch.full_like(batch.remembers, remembers))
    HistoryLoss(policy)(batch, policy.memory.initial_state())[0].backward()
    assert any(weight.grad.any() for weight in policy.memory.parameters()) == remembers


def test_a_config_that_extends_the_recipe_trains_and_is_not_told_to_extend_it(tmp_path, episode):
    task = tmp_path / "task.yaml"
    plain = CONFIG.model_dump_json(include={"name", "robot", "cameras"})
    task.write_text('{"extends": "real_takes", ' + plain[1:])
    config = load_config(task, ["training.steps=2", "training.episodes_per_step=1"])
    train(config, [episode], tmp_path / "run")
    assert np.isfinite(chunks(load_checkpoint(tmp_path / "run"), [episode.observation(0)])).all()
    assert "real_takes" not in overfitting_advice({1: 0.1, 2: 0.3}, config, tmp_path)
