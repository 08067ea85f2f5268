"""A small Transformer over the chunk, modulated through adaptive layer normalisation."""

from __future__ import annotations

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from tfp_core.backbones.diffusion.config import DiffusionConfig


def _zero_linear(inputs: int, outputs: int) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    nn.init.zeros_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer


def _modulate(tokens: Tensor, shift: Tensor, scale: Tensor, width: int) -> Tensor:
    return functional.layer_norm(tokens, (width,)) * (1 + scale) + shift


class _Block(nn.Module):
    """Attention and feed-forward, each gated by the condition and so the identity at first."""

    def __init__(self, config: DiffusionConfig) -> None:
        super().__init__()
        self.width = config.width
        self.heads = config.heads
        self.modulation = _zero_linear(config.width, 6 * config.width)
        self.attention_in = nn.Linear(config.width, 3 * config.width)
        self.attention_out = nn.Linear(config.width, config.width)
        self.feedforward = nn.Sequential(
            nn.Linear(config.width, config.feedforward),
            nn.GELU(),
            nn.Linear(config.feedforward, config.width),
        )

    def attend(self, tokens: Tensor) -> Tensor:
        """`tokens` is (..., length, width)."""
        head_width = self.width // self.heads
        packed = self.attention_in(tokens).view(*tokens.shape[:-1], 3 * self.heads, head_width)
        query, key, value = packed.transpose(-3, -2).split(self.heads, dim=-3)
        weights = (query @ key.transpose(-2, -1) * head_width**-0.5).softmax(dim=-1)
        mixed: Tensor = self.attention_out((weights @ value).transpose(-3, -2).reshape_as(tokens))
        return mixed

    def forward(self, tokens: Tensor, condition: Tensor) -> Tensor:
        modulation = self.modulation(condition)
        shift1, scale1, gate1, shift2, scale2, gate2 = modulation.split(self.width, dim=-1)
        tokens = tokens + gate1 * self.attend(_modulate(tokens, shift1, scale1, self.width))
        return tokens + gate2 * self.feedforward(_modulate(tokens, shift2, scale2, self.width))


class Denoiser(nn.Module):
    """A noisy chunk (Q, horizon, joints), its level (Q,) and a condition (Q, width) to a chunk."""

    frequencies: Tensor

    def __init__(self, config: DiffusionConfig, horizon: int, joints: int) -> None:
        super().__init__()
        self.width = config.width
        self.horizon = horizon
        self.joints = joints
        self.tokens = math.ceil(horizon / config.points_per_token)
        self.padding = self.tokens * config.points_per_token - horizon
        self.token_width = config.points_per_token * joints
        self.register_buffer("frequencies", torch.logspace(0, 2, 16), persistent=False)
        self.level_embedding = nn.Sequential(
            nn.Linear(32, config.width), nn.SiLU(), nn.Linear(config.width, config.width)
        )
        self.input = nn.Linear(self.token_width, config.width)
        self.positions = nn.Parameter(0.5 * torch.randn(self.tokens, config.width))
        self.blocks = nn.ModuleList(_Block(config) for _ in range(config.blocks))
        self.modulation = _zero_linear(config.width, 2 * config.width)
        self.output = _zero_linear(config.width, self.token_width)

    def at_level(self, condition: Tensor, level: Tensor) -> Tensor:
        """What the modulation layers read."""
        angles = level[:, None] * self.frequencies
        embedded = self.level_embedding(torch.cat([angles.sin(), angles.cos()], -1))
        return functional.silu(condition + embedded)

    def pack(self, chunks: Tensor) -> Tensor:
        """Chunks as (Q, tokens, token_width)."""
        if self.padding:
            chunks = functional.pad(chunks, (0, 0, 0, self.padding))
        return chunks.reshape(-1, self.tokens, self.token_width)

    def unpack(self, points: Tensor) -> Tensor:
        return points.reshape(-1, self.horizon + self.padding, self.joints)[:, : self.horizon]

    def forward(self, noisy: Tensor, level: Tensor, condition: Tensor) -> Tensor:
        condition = self.at_level(condition, level)[:, None]
        tokens = self.input(self.pack(noisy)) + self.positions
        for block in self.blocks:
            tokens = block(tokens, condition)
        shift, scale = self.modulation(condition).split(self.width, dim=-1)
        return self.unpack(self.output(_modulate(tokens, shift, scale, self.width)))
