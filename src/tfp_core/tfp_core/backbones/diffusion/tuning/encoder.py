"""The image encoder with its short cuts, which change neither features nor gradients."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from tfp_core.backbones.diffusion.config import DiffusionConfig
from tfp_core.backbones.diffusion.encoder import (
    LEAST_SPREAD,
    PIXEL_GAIN,
    PIXEL_MEAN,
    ImageEncoder,
    standardised,
)
from tfp_core.backbones.diffusion.tuning import conv_kernel

_SAMPLE_STRIDE = 509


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


class TunedImageEncoder(ImageEncoder):
    """Training on the CPU encodes a repeated frame once, and uses the C kernel where it fits."""

    def __init__(self, config: DiffusionConfig, size: tuple[int, int]) -> None:
        super().__init__(config, size)
        self.use_kernel = True
        self._layout = conv_kernel.Layout(
            size=size,
            patch=config.patch or 0,
            channels=config.conv_channels,
            cells=self.cells,
            keys=self.axes,
            gain=PIXEL_GAIN,
            mean=PIXEL_MEAN,
            least_spread=LEAST_SPREAD if config.standardise else 0,
        )

    def forward(self, images: Tensor) -> Tensor:
        if not (self.training and images.is_cpu):
            return self._encode(images)
        distinct, places = _without_repeats(images)
        if self._kernel_takes(images):
            features = self._encode_in_kernel(images, distinct)
        else:
            has_repeats = len(distinct) < len(images)
            features = self._encode(images.index_select(0, distinct) if has_repeats else images)
        return features.index_select(0, places)

    def _kernel_takes(self, images: Tensor) -> bool:
        width, height = self._layout.size
        return (
            self.use_kernel
            and not torch.is_autocast_enabled("cpu")
            and images.dtype == torch.uint8
            and self.grid.dtype == torch.float32
            and images.shape[1:] == (height, width, 3)
            and conv_kernel.speeds_up(self._layout)
        )

    def _encode_in_kernel(self, images: Tensor, indices: Tensor) -> Tensor:
        convolutions = (stage for stage in self.stages if isinstance(stage, nn.Conv2d))
        layers: list[Any] = [(stage.weight, stage.bias) for stage in convolutions]
        pooling = torch.cat([self.grid[: self.cells], self.coordinates[: self.axes]])
        pooled = conv_kernel.encode(self._layout, layers, pooling, images, indices)
        features: Tensor = self.projection(pooled)
        return features

    def _encode(self, images: Tensor) -> Tensor:
        patch = self._layout.patch
        _, height, width, _ = images.shape
        # Half precision cannot afford to take the mean off after the sum.
        if not patch or width % patch or torch.is_autocast_enabled(images.device.type):
            return super().forward(images)
        # The first stage's weights take the normalisation, and a row of a patch counts as one pixel
        # of many channels, since three fill a vector register badly.
        first: Any = self.stages[0]
        weight = first.weight.permute(0, 3, 1, 2).reshape(-1, 3 * patch, patch, 1)
        if self.standardise:
            pixels, bias = standardised(images), first.bias
        else:
            pixels, weight = images.float(), weight * PIXEL_GAIN
            bias = first.bias - PIXEL_MEAN * first.weight.sum((1, 2, 3))
        rows = pixels.reshape(-1, height, width // patch, 3 * patch).permute(0, 3, 1, 2)
        maps = nn.functional.conv2d(rows, weight, bias, stride=(patch, 1))
        for stage in list(self.stages)[1:]:
            maps = stage(maps)
        return self._pool(maps)
