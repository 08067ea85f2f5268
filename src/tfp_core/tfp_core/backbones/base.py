"""What every backbone offers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn


@dataclass(frozen=True)
class Frames:
    """N observations as network input."""

    images: Mapping[str, Tensor]  # by camera name, (N, height, width, 3) uint8 RGB
    state: Tensor  # (N, joints), normalised
    instructions: Sequence[str]  # (N,)
    pooled: Tensor | None = None  # (N, width) from `Backbone.pool`; `images` then has queries only
    goal: Tensor | None = None  # (N, goals), each from -1 to 1, if the task has any


def _listed(module: nn.Module) -> list[nn.Module]:
    if isinstance(module, nn.ModuleList):
        return list(module)
    return [layer for child in module.children() for layer in _listed(child)]


class Backbone(nn.Module):
    """Encodes observations for the memory, and generates normalised chunks under a condition.

    Attributes:
        feature_width: Width of the features that the memory reads.
        condition_width: Width of the adaptive-norm condition that the memory is added to.
    """

    feature_width: int
    condition_width: int

    def encode(self, frames: Frames) -> Tensor:
        """Features for the memory: (N, feature_width)."""
        raise NotImplementedError

    def observe(self, frames: Frames, queries: Tensor | None = None) -> tuple[Tensor, Any]:
        """Features of every frame, and the native action context of `queries` (Q,), or of all."""
        features = self.encode(frames)
        return features, features if queries is None else features[queries]

    def make_projection(self, channels: int) -> nn.Linear:
        """A new map from a memory's state to the condition."""
        return nn.Linear(channels, self.condition_width)

    def errors(
        self, context: Any, condition: Tensor, actions: Tensor, noise: Tensor, level: Tensor
    ) -> Tensor:
        """The squared error of the native objective: (Q, horizon, joints), like `actions`.

        `noise` is standard normal and `level` (Q,) uniform in [0, 1), so the caller owns the seed.
        """
        raise NotImplementedError

    def sample(self, context: Any, condition: Tensor, noise: Tensor) -> Tensor:
        """Solve from `noise` (Q, horizon, joints) to chunks. `condition` is fixed throughout."""
        raise NotImplementedError

    def for_export(self) -> Backbone:
        """The module that ONNX traces for a batch of one, which must give the same results."""
        return self

    def load_pretrained(self) -> None:
        """Fetch the weights that a new run starts from, and that its checkpoint will then store."""

    def learning_rate_scales(self) -> dict[Tensor, float]:
        """The weights that train at a share of the learning rate, with that share."""
        return {}

    def layers(self) -> list[nn.Module]:
        """The parts that activation checkpointing runs twice, and that sharding fetches in turn.

        By default they are the members of each outermost `nn.ModuleList` that has trained weights.
        """
        return [
            layer
            for layer in _listed(self)
            if any(weight.requires_grad for weight in layer.parameters())
        ]

    def inherited_weights(self) -> dict[str, Tensor]:
        """The frozen weights of a pretrained base, which a checkpoint names and does not store."""
        return {}

    def base_fingerprint(self) -> str:
        """Changes with the inherited weights. Empty if there are none."""
        return ""

    def pooling_key(self) -> str | None:
        """Names all that `pool` depends on besides its images. None if it cannot be cached."""
        return None

    def pool(self, images: Mapping[str, Tensor]) -> Tensor:
        """The part of encoding that training leaves unchanged: (N, width)."""
        raise NotImplementedError
