"""A trained backbone rearranged for export, where it answers one query at a time.

Such a query is bound by reading weights and by the number of operations, not by arithmetic. So one
product gives the modulation of every block at every solver step, the layer norms take their shift
and scale directly, and the tokens have no batch axis to be reshaped around each product.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor
from torch.nn import functional

from tfp_core.backbones.base import Backbone, Frames

if TYPE_CHECKING:
    from tfp_core.backbones.diffusion.backbone import DiffusionBackbone


class SingleQueryBackbone(Backbone):
    """Encodes and samples as `trained` does, for a batch of one."""

    weight: Tensor
    bias: Tensor

    def __init__(self, trained: DiffusionBackbone) -> None:
        super().__init__()
        self.trained = trained
        self.feature_width = trained.feature_width
        self.condition_width = trained.condition_width
        denoiser = trained.denoiser
        owners: list[Any] = [*denoiser.blocks, denoiser]
        weight = torch.cat([owner.modulation.weight for owner in owners]).detach()
        bias = torch.cat([owner.modulation.bias for owner in owners]).detach()
        bias.view(-1, denoiser.width)[1::3] += 1  # they come as shift, scale, gate, shift, ...
        self.register_buffer("weight", weight)
        self.register_buffer("bias", bias)

    def encode(self, frames: Frames) -> Tensor:
        return self.trained.encode(frames)

    def sample(self, context: Tensor, condition: Tensor, noise: Tensor) -> Tensor:
        trained = self.trained
        denoiser = trained.denoiser
        condition = trained.native_condition(context) + condition
        conditions = denoiser.at_level(condition, torch.tensor(trained.solver_levels))
        vectors = functional.linear(conditions, self.weight, self.bias).flatten()
        parts = vectors.split(denoiser.width)
        per_step = len(parts) // trained.solver_steps
        return trained.solve(
            lambda noisy, _, step: self._denoise(
                noisy, parts[step * per_step : (step + 1) * per_step]
            ),
            noise,
        )

    def _denoise(self, noisy: Tensor, modulation: tuple[Tensor, ...]) -> Tensor:
        denoiser = self.trained.denoiser
        parts = iter(modulation)

        def modulated(tokens: Tensor) -> Tensor:
            shift = next(parts)
            scale = next(parts)
            return functional.layer_norm(tokens, (denoiser.width,), scale, shift)

        tokens = denoiser.input(denoiser.pack(noisy).squeeze(0)) + denoiser.positions
        block: Any
        for block in denoiser.blocks:
            for branch in (block.attend, block.feedforward):
                change = branch(modulated(tokens))
                tokens = tokens + next(parts) * change
        return denoiser.unpack(denoiser.output(modulated(tokens)))
