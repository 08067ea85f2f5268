"""The image encoder: a few convolutions, pooling and a projection."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from tfp_core.backbones.diffusion import conv_kernel
from tfp_core.backbones.diffusion.pooling import PoolingEncoder
from tfp_core.config import DiffusionConfig

_SAMPLE_STRIDE = 509
_GAIN, _MEAN = 1 / 64, 2  # take pixels to about -2 to 2


def _without_repeats(images: Tensor) -> tuple[Tensor, Tensor]:
    """The indices of the frames that differ from the one before, and each frame's place in them.

    While a simulated arm waits, the frames are equal to the bit: half of a timing task's are.
    """
    rows = images.flatten(1).numpy()
    new = np.ones(len(rows), bool)
    sample = rows[:, ::_SAMPLE_STRIDE]  # tells most frames apart without reading them whole
    for index in np.flatnonzero((sample[1:] == sample[:-1]).all(axis=1)):
        new[index + 1] = rows[index + 1].tobytes() != rows[index].tobytes()
    return torch.from_numpy(np.flatnonzero(new)), torch.from_numpy(new.cumsum() - 1)


class ImageEncoder(PoolingEncoder):
    """One camera's frames, (N, height, width, 3) uint8, to (N, config.width)."""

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

        self.patch = config.patch
        cells, keys = self._add_pooling(config, channels, (width, height))
        self.use_kernel = True  # while training on the CPU, where it is faster
        self._layout = conv_kernel.Layout(
            size, config.patch or 0, config.conv_channels, cells, keys, _GAIN, _MEAN
        )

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
        chosen, which = _without_repeats(images)
        if self._kernel_takes(images):
            features = self._encode_in_kernel(images, chosen)
        else:
            repeats = len(chosen) < len(images)
            features = self._encode(images.index_select(0, chosen) if repeats else images)
        return features.index_select(0, which)

    def _kernel_takes(self, images: Tensor) -> bool:
        usual = (images.dtype, self.grid.dtype) == (torch.uint8, torch.float32)
        usual &= images.shape[1:] == (*self._layout.size[::-1], 3)
        wanted = self.use_kernel and not torch.is_autocast_enabled("cpu")
        return wanted and usual and conv_kernel.speeds_up(self._layout)

    def _encode_in_kernel(self, images: Tensor, chosen: Tensor) -> Tensor:
        layout = self._layout
        convolutions = (stage for stage in self.stages if isinstance(stage, nn.Conv2d))
        layers: list[Any] = [(stage.weight, stage.bias) for stage in convolutions]
        pooling = torch.cat([self.grid[: layout.cells], self.places[: layout.keys]])
        pooled = conv_kernel.encode(layout, layers, pooling, images, chosen)
        features: Tensor = self.projection(pooled)
        return features

    def _encode(self, images: Tensor) -> Tensor:
        maps = self._first_stage(images)
        for stage in list(self.stages)[1:]:
            maps = stage(maps)
        return self._pool(maps)
