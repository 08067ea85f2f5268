"""Pictures as pi0.5's pixels."""

from __future__ import annotations

from torch import Tensor
from torch.nn import functional


def square_pixels(images: Tensor, side: int) -> Tensor:
    """(N, height, width, 3) uint8 as (N, 3, side, side) in [-1, 1], centred on black."""
    pixels = images.permute(0, 3, 1, 2).float()
    longest = max(pixels.shape[2:])
    height, width = (max(1, round(length * side / longest)) for length in pixels.shape[2:])
    if longest != side:
        pixels = functional.interpolate(pixels, (height, width), mode="bilinear", antialias=True)
    top = (side - height) // 2
    left = (side - width) // 2
    return functional.pad(pixels, (left, side - width - left, top, side - height - top)) / 127.5 - 1
