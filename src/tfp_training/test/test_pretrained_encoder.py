import shutil

import numpy as np
import pytest
import torch
import transformers

from sample_takes import CONFIG, write_take
from tfp_core.checkpoint import load_checkpoint
from tfp_core.errors import TfpError
from tfp_core.runner import Runner
from tfp_training.data.loading import load_episode
from tfp_training.training.run import train
from tiny_policies import tiny_config


@pytest.fixture
def published(tmp_path):
    """A small ResNet as the Hub would hold it, whose batch statistics are not the initial ones."""
    torch.manual_seed(0)
    sizes = {"embedding_size": 8, "hidden_sizes": [8, 16, 32], "depths": [1, 1, 1]}
    model = transformers.ResNetForImageClassification(
        transformers.ResNetConfig(**sizes, layer_type="basic")
    )
    model(3 + torch.randn(4, 3, 32, 32))
    model.eval().save_pretrained(tmp_path / "resnet")
    return model.resnet


def fine_tuned(tmp_path, out="run", parent=None, **training):
    pretrained = {"name": str(tmp_path / "resnet"), "stages": 2}
    config = tiny_config({"pretrained": pretrained}, warmup_steps=0, **training)
    episode = load_episode(write_take(tmp_path / f"take_{out}"), CONFIG)
    train(config, [episode], tmp_path / out, parent=parent)
    return load_checkpoint(tmp_path / out), episode


def test_a_run_starts_from_the_published_network(tmp_path, published):
    checkpoint, _ = fine_tuned(tmp_path, steps=1, learning_rate=1e-12)
    pixels = torch.randn(1, 3, 24, 32)
    expected = published(pixels, output_hidden_states=True).hidden_states[2]
    for encoder in checkpoint.policy.backbone.encoders:
        torch.testing.assert_close(encoder.trunk(pixels).last_hidden_state, expected)


def test_it_is_tuned_gently_and_then_needs_its_source_no_more(tmp_path, published):
    checkpoint, episode = fine_tuned(tmp_path, steps=4, learning_rate=0.01)
    shutil.rmtree(tmp_path / "resnet")
    tuned = checkpoint.policy.backbone.encoders[0].trunk.embedder.embedder
    original = published.embedder.embedder
    moved = (tuned.convolution.weight - original.convolution.weight).abs().max()
    assert 0 < moved < 4 * 0.1 * 0.01
    assert torch.equal(tuned.normalization.running_mean, original.normalization.running_mean)
    onnx, eager = (
        Runner(checkpoint, runtime=name).query(episode.observation(5)).chunk.positions
        for name in ("onnx", "torch")
    )
    np.testing.assert_allclose(onnx, eager, atol=1e-4)
    assert fine_tuned(tmp_path, "child", checkpoint, steps=1)[0].info.step == 1


def test_another_kind_of_model_or_none_is_refused_by_name(tmp_path):
    with pytest.raises(TfpError, match=r"pretrained\.name: cannot load"):
        fine_tuned(tmp_path, "absent")
    transformers.ViTConfig().save_pretrained(tmp_path / "resnet")
    with pytest.raises(TfpError, match="is a vit model"):
        fine_tuned(tmp_path)
