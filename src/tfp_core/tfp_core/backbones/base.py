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

    def context(self, frames: Frames, features: Tensor, queries: Tensor) -> Any:
        """The native action context of the frames that `queries` (Q,) indexes."""
        return features[queries]

    def observe(self, frames: Frames) -> tuple[Tensor, Any]:
        """Features and context of every frame at once, as inference needs them."""
        features = self.encode(frames)
        return features, features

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
