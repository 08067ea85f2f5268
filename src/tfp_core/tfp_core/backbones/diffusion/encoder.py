"""The image encoder: a few convolutions, pooling and a projection."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from tfp_core.config import DiffusionConfig

_GRID = 3
_GAIN, _MEAN = 1 / 64, 2  # take pixels to about -2 to 2


def _grid_pooling(length: int) -> Tensor:
    """(length, 3): adaptive average pooling as a matrix, which ONNX takes at any image size."""
    return nn.functional.adaptive_avg_pool1d(torch.eye(length)[None], _GRID)[0]


def _without_repeats(images: Tensor) -> tuple[Tensor, Tensor]:
    """The frames that differ from the one before, and for each frame its place among those.

    While a simulated arm waits, the frames are equal to the bit: half of a timing task's are.
    """
    rows = images.flatten(1).numpy()
    new = np.ones(len(rows), bool)
    new[1:] = [now.tobytes() != before.tobytes() for before, now in itertools.pairwise(rows)]
    if not new.all():
        images = images.index_select(0, torch.from_numpy(np.flatnonzero(new)))
    return images, torch.from_numpy(new.cumsum() - 1)


class ImageEncoder(nn.Module):
    """One camera's frames, (N, height, width, 3) uint8, to (N, config.width)."""

    grid: Tensor
    places: Tensor

    def __init__(self, config: DiffusionConfig, size: tuple[int, int]) -> None:
        super().__init__()
        width, height = size
        layers: list[nn.Module] = []
        channels = 3
        for wider in config.conv_channels:
            if config.patch and not layers:
                convolution = nn.Conv2d(channels, wider, config.patch, stride=config.patch)
                width, height = width // config.patch, height // config.patch
            else:
                convolution = nn.Conv2d(channels, wider, kernel_size=3, stride=2, padding=1)
                width, height = (width + 1) // 2, (height + 1) // 2
            nn.init.kaiming_normal_(convolution.weight, nonlinearity="relu")
            layers += [convolution, nn.ReLU(inplace=True)]
            channels = wider
        self.stages = nn.Sequential(*layers)

        self.patch, self.pooling = config.patch, config.pooling
        grid = torch.kron(_grid_pooling(height), _grid_pooling(width))
        places = torch.cartesian_prod(torch.linspace(-1, 1, height), torch.linspace(-1, 1, width))
        self.register_buffer("grid", grid.t().contiguous(), persistent=False)
        self.register_buffer("places", places.t().contiguous(), persistent=False)
        pooled = {"grid": _GRID**2, "keypoints": 2, "both": _GRID**2 + 2}[config.pooling]
        self.projection = nn.Linear(channels * pooled, config.width)

    def _first_stage(self, images: Tensor) -> Tensor:
        # The permuted views are channels-last, the layout in which convolutions are fastest.
        first: Any = self.stages[0]
        patch, (_, height, width, _) = self.patch, images.shape
        # Half precision cannot afford to take the mean off after the sum.
        if not patch or width % patch or torch.is_autocast_enabled(images.device.type):
            return first(images.float().mul_(_GAIN).sub_(_MEAN).permute(0, 3, 1, 2))
        # The same sums, faster: the weights take the normalisation, and a row of a patch counts as
        # one pixel of many channels, since three fill a vector register badly.
        rows = images.float().reshape(-1, height, width // patch, 3 * patch).permute(0, 3, 1, 2)
        weight = first.weight.permute(0, 3, 1, 2).reshape(-1, 3 * patch, patch, 1) * _GAIN
        bias = first.bias - _MEAN * first.weight.sum((1, 2, 3))
        return nn.functional.conv2d(rows, weight, bias, stride=(patch, 1))

    def forward(self, images: Tensor) -> Tensor:
        if not (self.training and images.is_cpu):
            return self._encode(images)
        distinct, which = _without_repeats(images)
        return self._encode(distinct).index_select(0, which)

    def _encode(self, images: Tensor) -> Tensor:
        maps = self._first_stage(images)
        for stage in list(self.stages)[1:]:
            maps = stage(maps)
        maps = maps.permute(0, 2, 3, 1).flatten(1, 2)  # (N, places, channels)
        pooled = []
        if self.pooling != "keypoints":
            pooled.append(self.grid @ maps)
        if self.pooling != "grid":
            pooled.append(self.places @ maps.softmax(dim=1))
        features: Tensor = self.projection(torch.cat(pooled, dim=1).flatten(1))
        return features
