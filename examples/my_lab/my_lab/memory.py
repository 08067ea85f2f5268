"""A memory of stopwatches: each channel counts elapsed time, at a rate that it chooses."""

from __future__ import annotations

import math

import torch
from pydantic import Field
from torch import Tensor, nn

from tfp_core.config import MemoryConfig
from tfp_core.memory import Memory, MemoryStep

FASTEST_S = 0.2


class StopwatchMemory(Memory):
    """h ← clip(h + Δ tanh(W [x; h]) / T, -1, 1), where each channel has its own range T."""

    def __init__(self, feature_width: int, channels: int, range_s: float) -> None:
        super().__init__(channels)
        self.rate_head = nn.Linear(feature_width + channels, channels)
        # The fast channels can latch a brief cue, and the slow ones can time a long wait.
        ranges_s = torch.logspace(math.log10(FASTEST_S), math.log10(range_s), channels)
        self.register_buffer("ranges_s", ranges_s, persistent=False)

    def forward(self, features: Tensor, state: Tensor, dt_s: Tensor) -> MemoryStep:
        rates = torch.tanh(self.rate_head(torch.cat([features, state], dim=-1)))
        state = state + rates * dt_s[:, None] / self.ranges_s
        return MemoryStep.of(state.clamp(-1, 1))


class StopwatchConfig(MemoryConfig):
    """The section `model.memory` for `kind: stopwatch`. The entry point names this class."""

    range_s: float = Field(10.0, gt=FASTEST_S, description="The longest time that it can count.")

    def build(self, feature_width: int) -> Memory:
        return StopwatchMemory(feature_width, self.channels, self.range_s)
