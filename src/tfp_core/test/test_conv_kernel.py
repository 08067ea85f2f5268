import copy
from pathlib import Path

import numpy as np
import pytest
import torch

from tfp_core.backbones.diffusion.tuning import compiler, conv_kernel
from tfp_core.backbones.diffusion.tuning.encoder import TunedImageEncoder
from tfp_core.config import DiffusionConfig


@pytest.fixture(autouse=True)
def calls(monkeypatch):
    """The kernel's calls. It runs here on any processor, also where it would not be chosen."""
    made, encode = [], conv_kernel.encode
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: "AVX2")
    monkeypatch.setattr(conv_kernel, "encode", lambda *given: made.append(given) or encode(*given))
    threads = torch.get_num_threads()
    torch.manual_seed(0)
    torch.use_deterministic_algorithms(True)  # fills new tensors with NaN, so unset borders show
    yield made
    torch.use_deterministic_algorithms(False)
    torch.set_num_threads(threads)


WIDEST = torch.backends.cpu.get_cpu_capability()


@pytest.fixture(scope="module", params=["native", *["AVX2"] * (WIDEST == "AVX512")])
def library(request):
    """The tile follows the processor, so one that has AVX-512 tries the narrower one too."""
    if request.param == "native":
        return conv_kernel.library()
    return compiler.build(Path(conv_kernel.__file__).with_suffix(".c"), "-fopenmp", "-mno-avx512f")


def encoder_and_frames(size=(32, 24), **settings):
    encoder = TunedImageEncoder(DiffusionConfig(width=8, **settings), size)
    return encoder, torch.randint(256, (5, size[1], size[0], 3), dtype=torch.uint8)


def features_and_gradients(encoder, images):
    features = encoder(images)
    loss = (features * torch.arange(features.numel()).view_as(features).sin()).sum()
    return [features, *torch.autograd.grad(loss, list(encoder.parameters()))]


@pytest.mark.parametrize("seed", range(24))
def test_the_kernel_gives_pytorchs_features_and_gradients(calls, library, monkeypatch, seed):
    monkeypatch.setattr(conv_kernel, "library", lambda: library)
    rng = np.random.default_rng(seed)
    encoder, images = encoder_and_frames(
        tuple(rng.integers(8, 70, 2).tolist()),
        patch=int(rng.choice([2, 4, 6, 8])),
        conv_channels=rng.choice([16, 32, 48, 64, 80], rng.integers(1, 5)).tolist(),
        pooling=["grid", "keypoints", "both"][seed % 3],
        standardise=seed % 4 == 0,
    )
    images = images[rng.integers(5, size=rng.integers(1, 9))]
    torch.set_num_threads(int(rng.integers(1, 4)))
    found = features_and_gradients(encoder, images)
    assert len(calls) == 1
    assert all(map(torch.equal, found, features_and_gradients(encoder, images)))
    encoder.use_kernel = False
    torch.testing.assert_close(found, features_and_gradients(encoder, images), atol=1e-4, rtol=1e-4)
    assert len(calls) == 2


@pytest.mark.parametrize("settings", [{"patch": None}, {"patch": 3}, {"conv_channels": [16, 24]}])
def test_shapes_that_do_not_fit_the_tile_train_in_pytorch(calls, settings):
    encoder, images = encoder_and_frames(**settings)
    assert all(gradient.any() for gradient in features_and_gradients(encoder, images))
    assert not calls


def test_inference_and_half_precision_stay_in_pytorch(calls):
    encoder, images = encoder_and_frames()
    with torch.autocast("cpu"):
        assert encoder(images).dtype == torch.bfloat16
    assert encoder.eval()(images).shape == (5, 8)
    assert not calls


def test_a_trained_encoder_can_be_copied():
    encoder, images = encoder_and_frames()
    assert torch.equal(encoder(images), copy.deepcopy(encoder)(images))


@pytest.mark.parametrize("pooling", ["grid", "keypoints"])
def test_a_diverged_weight_shows_in_the_features(pooling):
    encoder, images = encoder_and_frames(pooling=pooling)
    encoder.stages[0].weight.data[0, 0, 0, 0] = torch.nan
    assert encoder(images).isnan().all()


def test_large_activations_do_not_overflow_the_softmax():
    encoder, images = encoder_and_frames(pooling="keypoints")
    encoder.stages[-2].bias.data += 500
    found = encoder(images)
    torch.testing.assert_close(found, encoder.eval()(images), atol=1e-3, rtol=1e-3)


def test_arrays_that_would_be_read_out_of_bounds_are_refused(calls):
    encoder, images = encoder_and_frames()
    encoder(images)
    layout, layers, pooling, images, chosen = calls[0]
    for wrong in (
        (layers[:-1], pooling, images, chosen),
        (layers, pooling[1:], images, chosen),
        (layers, pooling, images[:, 1:], chosen),
        (layers, pooling, images, chosen + 1),
    ):
        with pytest.raises(ValueError, match="the kernel"):
            conv_kernel.encode(layout, *wrong)


def test_without_a_compiler_training_goes_on_and_says_why(calls, monkeypatch, caplog):
    monkeypatch.setenv("CC", "no-such-cc")
    monkeypatch.setattr(conv_kernel, "library", conv_kernel.library.__wrapped__)
    encoder, images = encoder_and_frames()
    assert encoder(images).isfinite().all()
    assert "'no-such-cc' failed" in caplog.text
    assert not calls
