"""Pictures as coloured half blocks, which any terminal shows, also over SSH."""

from __future__ import annotations

import os

import cv2
import numpy as np
from numpy.typing import NDArray

_CUBE_EDGES = (48, 115, 155, 195, 235)  # between the six levels of xterm's colour cube
_CUBE_LEVELS = np.array([0, 95, 135, 175, 215, 255])


def _palette_indices(rgb: NDArray[np.uint8]) -> NDArray[np.int64]:
    """The nearer of xterm's colour cube and its grey ramp."""
    pixels = rgb.astype(np.int64)
    cube = np.digitize(pixels, _CUBE_EDGES)
    grey = np.clip((pixels.sum(axis=-1) // 3 - 3) // 10, 0, 23)
    cube_error = np.square(_CUBE_LEVELS[cube] - pixels).sum(axis=-1)
    grey_error = np.square((8 + 10 * grey)[..., None] - pixels).sum(axis=-1)
    return np.where(grey_error < cube_error, 232 + grey, 16 + cube @ (36, 6, 1))


def render_image(
    rgb: NDArray[np.uint8], columns: int, rows: int, true_colour: bool | None = None
) -> list[str]:
    """Lines of equal width that fit `columns` by `rows` cells and keep the picture's shape.

    A cell is two pixels tall. Without `true_colour`, which by default follows $COLORTERM, the
    lines use 256 colours. `rich.text.Text.from_ansi` takes them.
    """
    if true_colour is None:
        true_colour = os.environ.get("COLORTERM") in ("truecolor", "24bit")
    height, width, _ = rgb.shape
    scale = min(columns / width, 2 * rows / height)
    size = max(1, round(width * scale)), 2 * max(1, round(height * scale / 2))
    how = cv2.INTER_AREA if scale < 1 else cv2.INTER_NEAREST
    small = np.asarray(cv2.resize(rgb, size, interpolation=how), np.uint8)
    if true_colour:
        colours = [[f"2;{r};{g};{b}" for r, g, b in row] for row in small.tolist()]
    else:
        colours = [[f"5;{index}" for index in row] for row in _palette_indices(small).tolist()]
    return [
        "".join(f"\x1b[38;{top};48;{bottom}m▀" for top, bottom in zip(upper, lower, strict=True))
        + "\x1b[0m"
        for upper, lower in zip(colours[::2], colours[1::2], strict=True)
    ]
