"""The image encoder: a few convolutions, pooling and a projection."""

from __future__ import annotations

from torch import Tensor, nn

from tfp_core.backbones.diffusion.config import DiffusionConfig
from tfp_core.backbones.diffusion.pooling import PoolingEncoder

# These take pixels to about -2 to 2.
PIXEL_GAIN = 1 / 64
PIXEL_MEAN = 2
LEAST_SPREAD = 6.0  # levels; keeps the noise of a blank picture from being magnified


def standardised(images: Tensor) -> Tensor:
    """Each of (N, height, width, 3) less its own mean colour, over its own spread about that."""
    _, height, width, _ = images.shape
    # Whole rows at a time, since three channels fill a vector register badly.
    rows = images.float().reshape(-1, height, 3 * width)
    colour = rows.mean(1).reshape(-1, width, 3).mean(1, keepdim=True)
    rows = rows - colour.repeat(1, 1, width)
    gain = ((rows * rows).mean((1, 2), keepdim=True) + LEAST_SPREAD**2).rsqrt()
    return (rows * gain).reshape(-1, height, width, 3)


class ImageEncoder(PoolingEncoder):
    """One camera's frames, (N, height, width, 3) uint8, to (N, config.width)."""

    def __init__(self, config: DiffusionConfig, size: tuple[int, int]) -> None:
        super().__init__()
        self.standardise = config.standardise
        width, height = size
        layers: list[nn.Module] = []
        channels = 3
        for out_channels in config.conv_channels:
            if config.patch and not layers:
                convolution = nn.Conv2d(channels, out_channels, config.patch, stride=config.patch)
                width //= config.patch
                height //= config.patch
            else:
                convolution = nn.Conv2d(channels, out_channels, kernel_size=3, stride=2, padding=1)
                width = (width + 1) // 2
                height = (height + 1) // 2
            nn.init.kaiming_normal_(convolution.weight, nonlinearity="relu")
            layers += [convolution, nn.ReLU(inplace=True)]
            channels = out_channels
        self.stages = nn.Sequential(*layers)
        self._add_pooling(config, channels, (width, height))

    def forward(self, images: Tensor) -> Tensor:
        if self.standardise:
            pixels = standardised(images)
        else:
            pixels = (images.float() * PIXEL_GAIN).sub_(PIXEL_MEAN)
        # The permuted view is channels-last, the layout in which convolutions are fastest.
        return self._pool(self.stages(pixels.permute(0, 3, 1, 2)))
