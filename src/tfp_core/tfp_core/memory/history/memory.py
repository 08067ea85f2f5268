"""The short-history control: the last few observations, and nothing of their times."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from tfp_core.memory.base import Memory, MemoryStep


class ShortHistory(Memory):
    """The state is `frames` projected observations of `width` numbers each, the newest last."""

    def __init__(self, feature_width: int, width: int = 128, frames: int = 4) -> None:
        super().__init__(frames * width)
        self.width = width
        self.frames = frames
        self.projection = nn.Linear(feature_width, width)

    def forward(self, features: Tensor, state: Tensor, dt_s: Tensor) -> MemoryStep:
        newest = self.projection(features)
        return MemoryStep.of(torch.cat([state[:, self.width :], newest], -1))

    def _unroll(self, features: Tensor, dt_s: Tensor, valid: Tensor, state: Tensor) -> Tensor:
        rows = torch.arange(len(state), device=state.device)[:, None]
        padding_last = (~valid).int().argsort(dim=1, stable=True)
        projected = self.projection(features)[rows, padding_last]
        frames = torch.cat([state.unflatten(1, (self.frames, self.width)), projected], 1)
        windows = valid.cumsum(1)[..., None] + torch.arange(self.frames, device=state.device)
        return frames[rows[..., None], windows].flatten(2)
