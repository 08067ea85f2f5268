"""A backbone whose action generator is conditioned on a memory."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping, Sequence
from functools import partial

import torch
from torch import Tensor, nn

from tfp_core.backbones.base import Backbone, Frames
from tfp_core.backbones.diffusion import DiffusionBackbone
from tfp_core.checkpoint.info import Statistics
from tfp_core.config import DiffusionConfig, MemoryConfig, TaskConfig
from tfp_core.errors import TfpError, import_extra
from tfp_core.memory import (
    ABLATIONS,
    GruMemory,
    LiquidMemory,
    Memory,
    MemoryStep,
    NoMemory,
    S4dMemory,
    ShortHistory,
    TemporalFlowMemory,
)


def make_memory(config: MemoryConfig, feature_width: int) -> Memory:
    kind, channels = config.kind, config.channels
    if kind == "none":
        return NoMemory()
    if kind == "history":
        return ShortHistory(feature_width, channels, config.history_frames)
    if kind in ("s4d", "s4d_dt"):
        return S4dMemory(feature_width, channels, config.s4d_modes, timed=kind == "s4d_dt")
    if kind == "ltc_dt":
        return LiquidMemory(feature_width, channels)
    variant: Callable[..., Memory] = ABLATIONS.get(config.ablation or "", TemporalFlowMemory)
    if kind in ("gru", "gru_dt"):
        variant = partial(GruMemory, timed=kind == "gru_dt")
    if config.time_constants == "softplus":
        return variant(feature_width, channels)
    if config.tau_min_s is None or config.tau_max_s is None:
        raise TfpError("model.memory needs tau_min_s and tau_max_s; training sets them from data.")
    try:
        return variant(feature_width, channels, (config.tau_min_s, config.tau_max_s))
    except ValueError as error:
        raise TfpError(
            f"model.memory: tau_max_s ({config.tau_max_s:g}) must be well above tau_min_s "
            f"({config.tau_min_s:g}). Set both, or train on longer episodes."
        ) from error


def make_backbone(config: TaskConfig) -> Backbone:
    model, joints = config.model, len(config.robot.joints)
    if isinstance(model.backbone, DiffusionConfig):
        return DiffusionBackbone(model.backbone, config.cameras, joints, model.predicted_points)
    if sys.version_info < (3, 11):
        raise TfpError(
            "pi0.5 needs Python 3.11 or newer. Train it in such an environment, run `tfp serve` "
            "there, and give this side server:=HOST:PORT."
        )
    import_extra("transformers.models.pi05", "pi05")
    from tfp_core.backbones.pi05 import Pi05Backbone

    remembers = model.memory.kind != "none"
    return Pi05Backbone(model.backbone, config.cameras, joints, model.predicted_points, remembers)


class Policy(nn.Module):
    """The whole network, from pixels and joints in SI units to a chunk in SI units."""

    state_mean: Tensor
    state_scale: Tensor
    action_mean: Tensor
    action_scale: Tensor

    def __init__(self, config: TaskConfig, statistics: Statistics) -> None:
        super().__init__()
        self.backbone = make_backbone(config)
        memory, width = config.model.memory, config.model.memory.output_width
        # The memory comes last, so that under one seed all else starts the same for every kind.
        self.memory_projection = self.backbone.make_projection(width) if width else None
        self.memory = make_memory(memory, self.backbone.feature_width)
        self._horizon = config.model.horizon
        self._relative = config.model.relative_actions
        self._conditioned = memory.ablation != "no_conditioning"
        # These live in the checkpoint's JSON, where half precision cannot round them.
        for name, values in statistics.model_dump().items():
            self.register_buffer(name, torch.tensor(values), persistent=False)

    def frames(
        self,
        images: Mapping[str, Tensor],
        state: Tensor,
        instructions: Sequence[str],
        pooled: Tensor | None = None,
    ) -> Frames:
        return Frames(images, (state - self.state_mean) / self.state_scale, instructions, pooled)

    def stored_weights(self) -> dict[str, Tensor]:
        """What a checkpoint holds: every weight that no pretrained base provides."""
        inherited = {id(weight) for weight in self.backbone.inherited_weights().values()}
        return {name: w for name, w in self.named_parameters() if id(w) not in inherited}

    def normalise_actions(self, actions: Tensor) -> Tensor:
        return (actions - self.action_mean) / self.action_scale

    def condition(self, memory: Tensor) -> Tensor:
        """What states (Q, channels) add to the backbone's adaptive-norm condition."""
        if self.memory_projection is None:
            return memory.new_zeros(memory.shape[0], self.backbone.condition_width)
        projected: Tensor = self.memory_projection(self.memory.read(memory))
        # Left in the graph, since training on several processes wants a gradient for every weight.
        return projected if self._conditioned else 0 * projected

    def forward(
        self, frames: Frames, memory: Tensor, dt_s: Tensor, noise: Tensor
    ) -> tuple[Tensor, MemoryStep]:
        """One query: update the memory once, then solve for a chunk (N, horizon, joints)."""
        features, context = self.backbone.observe(frames)
        step = self.memory(features, memory, dt_s)
        chunk = self.backbone.sample(context, self.condition(step.state), noise)[:, : self._horizon]
        actions = chunk * self.action_scale + self.action_mean
        if self._relative:
            actions = actions + (frames.state * self.state_scale + self.state_mean)[:, None]
        return actions, step
