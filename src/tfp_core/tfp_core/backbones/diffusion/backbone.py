"""Encoders, denoiser and solver, put together."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from tfp_core.backbones.base import Backbone, Frames
from tfp_core.backbones.diffusion.config import DiffusionConfig
from tfp_core.backbones.diffusion.denoiser import Denoiser
from tfp_core.backbones.diffusion.objectives import OBJECTIVES
from tfp_core.backbones.diffusion.resnet import ResNetEncoder
from tfp_core.backbones.diffusion.tuning.encoder import TunedImageEncoder
from tfp_core.backbones.diffusion.tuning.single_query import SingleQueryBackbone
from tfp_core.config import CameraConfig


def _centre(images: Tensor, size: tuple[int, int]) -> Tensor:
    """The middle of (N, height, width, 3). Training's frames come already cropped, at random."""
    width, height = size
    spare_rows = int(images.shape[1]) - height
    spare_columns = int(images.shape[2]) - width
    if not (spare_rows or spare_columns):
        return images
    return images.narrow(1, spare_rows // 2, height).narrow(2, spare_columns // 2, width)


def _make_encoder(config: DiffusionConfig, size: tuple[int, int]) -> nn.Module:
    if config.pretrained is not None:
        return ResNetEncoder(config, config.pretrained, size)
    return TunedImageEncoder(config, size)


class DiffusionBackbone(Backbone):
    """One encoder per camera, and a denoiser conditioned on the present features."""

    def __init__(
        self, config: DiffusionConfig, cameras: Sequence[CameraConfig], joints: int, horizon: int
    ) -> None:
        super().__init__()
        self.feature_width = config.width
        self.condition_width = config.width
        self.objective = OBJECTIVES[config.objective]
        self.solver_steps = config.solver_steps
        self.temperature = config.temperature
        self.solver_levels_only = config.noise_levels == "solver"
        self.cameras = [camera.name for camera in cameras]
        self.sizes = [config.cropped(camera.size) for camera in cameras]
        self._pretrained = config.pretrained
        self.encoders = nn.ModuleList(_make_encoder(config, size) for size in self.sizes)
        self.state_encoder = nn.Linear(joints, config.width)
        self.fusion = nn.Sequential(
            nn.SiLU(),
            nn.Linear((len(cameras) + 1) * config.width, config.width),
            nn.LayerNorm(config.width),
        )
        self.native_condition = nn.Linear(config.width, config.width)
        self.denoiser = Denoiser(config, horizon, joints)

    def for_export(self) -> Backbone:
        return SingleQueryBackbone(self)

    def _resnets(self) -> list[ResNetEncoder]:
        return [encoder for encoder in self.encoders if isinstance(encoder, ResNetEncoder)]

    def load_pretrained(self) -> None:
        for encoder in self._resnets():
            encoder.load_pretrained()

    def learning_rate_scales(self) -> dict[Tensor, float]:
        if self._pretrained is None:
            return {}
        weights = [weight for encoder in self._resnets() for weight in encoder.trunk.parameters()]
        return dict.fromkeys(weights, self._pretrained.learning_rate_scale)

    def encode(self, frames: Frames) -> Tensor:
        views = zip(self.cameras, self.sizes, self.encoders, strict=True)
        parts = [encoder(_centre(frames.images[name], size)) for name, size, encoder in views]
        features: Tensor = self.fusion(torch.cat([*parts, self.state_encoder(frames.state)], -1))
        return features

    def errors(
        self, context: Tensor, condition: Tensor, actions: Tensor, noise: Tensor, level: Tensor
    ) -> Tensor:
        if self.solver_levels_only:
            level = 1 - (level * self.solver_steps).floor() / self.solver_steps
        alpha, sigma = self.objective.mix(level[:, None, None])
        condition = self.native_condition(context) + condition
        prediction: Tensor = self.denoiser(alpha * actions + sigma * noise, level, condition)
        return (prediction.float() - self.objective.target(actions, noise)).square()

    def sample(self, context: Tensor, condition: Tensor, noise: Tensor) -> Tensor:
        condition = self.native_condition(context) + condition
        return self.solve(lambda noisy, level, _: self.denoiser(noisy, level, condition), noise)

    @property
    def solver_levels(self) -> list[float]:
        return [remaining / self.solver_steps for remaining in range(self.solver_steps, 0, -1)]

    def solve(self, predict: Callable[[Tensor, Tensor, int], Tensor], noise: Tensor) -> Tensor:
        """Deterministic DDIM steps, which on the straight path are Euler steps.

        `predict` is the denoiser, given the noisy chunks, their level and the step's index.
        """
        noisy = self.temperature * noise
        for step, value in enumerate(self.solver_levels):
            level = torch.full((1,), value, device=noise.device)
            clean = self.objective.clean(predict(noisy, level, step), noisy, level)
            if step < self.solver_steps - 1:
                alpha, sigma = self.objective.mix(level)
                next_alpha, next_sigma = self.objective.mix(level - 1 / self.solver_steps)
                noisy = next_alpha * clean + next_sigma / sigma * (noisy - alpha * clean)
        return clean
