import numpy as np
import pytest
import torch

from tfp_core.backbones.diffusion.encoder import LEAST_SPREAD, ImageEncoder, standardised
from tfp_core.backbones.diffusion.tuning.encoder import TunedImageEncoder
from tfp_core.config import DiffusionConfig
from tfp_core.runner import Runner
from tiny_policies import observations, random_checkpoint, tiny_config


@pytest.mark.parametrize(("patch", "width"), [(4, 32), (3, 33), (4, 34), (None, 32)])
def test_the_encoders_short_cuts_change_neither_features_nor_gradients(patch, width):
    torch.manual_seed(0)
    encoder = TunedImageEncoder(DiffusionConfig(patch=patch, pooling="grid", width=8), (width, 26))
    images = torch.randint(256, (3, 26, width, 3), dtype=torch.uint8)[[0, 0, 1, 2, 2, 2, 0]]
    images[4, -3, -3, -1] += 100
    maps = encoder.stages((images / 64 - 2).permute(0, 3, 1, 2))
    pooled = torch.nn.functional.adaptive_avg_pool2d(maps, 3).permute(0, 2, 3, 1)
    both, weights = (encoder(images), encoder.projection(pooled.flatten(1))), torch.randn(7, 8)
    torch.testing.assert_close(*both, atol=1e-5, rtol=1e-4)
    torch.testing.assert_close(ImageEncoder.forward(encoder, images), both[1])
    gradients = [torch.autograd.grad((f * weights).sum(), list(encoder.parameters())) for f in both]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)


def test_a_standardised_picture_forgets_its_own_light_and_knows_no_other_picture():
    torch.manual_seed(0)
    picture = 2 * torch.randint(100, (12, 16, 3))
    tinted = picture // 2 + torch.tensor([90, 0, 40])
    plain, dim, blank = standardised(torch.stack([picture, tinted, 0 * picture + 77]).byte())
    centred = picture - picture.float().mean((0, 1))
    torch.testing.assert_close(plain, centred / (centred.square().mean() + LEAST_SPREAD**2).sqrt())
    torch.testing.assert_close(dim, plain, atol=0.04, rtol=0)
    assert not blank.any()


def test_a_standardising_encoder_is_the_same_in_training_pytorch_and_onnx(tmp_path):
    checkpoint = random_checkpoint(tmp_path, tiny_config({"standardise": True}))
    (seen,) = observations([1.0])
    onnx, eager = (Runner(checkpoint, runtime=r).query(seen).state for r in ("onnx", "torch"))
    np.testing.assert_allclose(onnx, eager, atol=1e-5)
    encoder = checkpoint.policy.backbone.encoders[0]
    images = torch.tensor(next(iter(seen.images.values())))[None]
    torch.testing.assert_close(encoder.train()(images), ImageEncoder.forward(encoder, images))


def test_a_pretrained_encoder_cannot_standardise():
    with pytest.raises(ValueError, match="set standardise to false"):
        DiffusionConfig(standardise=True, pretrained={})


@pytest.mark.parametrize("temperature", [0, 1])
def test_at_temperature_zero_the_seed_does_not_matter(tmp_path, temperature):
    checkpoint = random_checkpoint(tmp_path, tiny_config({"temperature": temperature}))
    (seen,) = observations([1.0])
    first, second = (Runner(checkpoint, seed).query(seen).chunk.positions for seed in (0, 1))
    assert np.array_equal(first, second) == (temperature == 0)


def test_training_can_keep_to_the_solvers_noise_levels(tmp_path):
    config = tiny_config({"noise_levels": "solver", "solver_steps": 4})
    backbone, levels = random_checkpoint(tmp_path, config).policy.backbone, []
    backbone.denoiser.register_forward_pre_hook(lambda _, given: levels.append(given[1].tolist()))
    context, chunks = torch.zeros(8, 16), torch.zeros(8, 16, 2)
    backbone.errors(context, context, chunks, chunks, torch.arange(8) / 8)
    backbone.sample(context, context, chunks)
    trained, *solved = levels
    assert trained == [level for (level,) in solved for _ in range(2)]
