"""From an image encoder's last map to a feature vector."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from tfp_core.backbones.diffusion.config import DiffusionConfig

_GRID = 3


def _grid_pooling(length: int) -> Tensor:
    """(length, 3): adaptive average pooling as a matrix, which ONNX takes at any image size."""
    return nn.functional.adaptive_avg_pool1d(torch.eye(length)[None], _GRID)[0]


class PoolingEncoder(nn.Module):
    """The base of encoders that end in a grid of averages, keypoints, or both."""

    grid: Tensor
    coordinates: Tensor

    def _add_pooling(self, config: DiffusionConfig, channels: int, size: tuple[int, int]) -> None:
        """Prepare for maps of this size."""
        width, height = size
        self.pooling = config.pooling
        grid = torch.kron(_grid_pooling(height), _grid_pooling(width))
        coordinates = torch.cartesian_prod(
            torch.linspace(-1, 1, height), torch.linspace(-1, 1, width)
        )
        self.register_buffer("grid", grid.t().contiguous(), persistent=False)
        self.register_buffer("coordinates", coordinates.t().contiguous(), persistent=False)
        self.cells = 0 if config.pooling == "keypoints" else _GRID**2
        self.axes = 0 if config.pooling == "grid" else 2
        self.projection = nn.Linear(channels * (self.cells + self.axes), config.width)

    def _pool(self, maps: Tensor) -> Tensor:
        """(N, channels, height, width) to (N, config.width)."""
        maps = maps.permute(0, 2, 3, 1).flatten(1, 2)  # (N, pixels, channels)
        pooled = []
        if self.pooling != "keypoints":
            pooled.append(self.grid @ maps)
        if self.pooling != "grid":
            pooled.append(self.coordinates @ maps.softmax(dim=1))
        features: Tensor = self.projection(torch.cat(pooled, dim=1).flatten(1))
        return features
