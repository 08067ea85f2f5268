"""Labelled pictures as a grid of coloured characters."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Sequence

from tfp_console.pictures import Tile
from tfp_core.terminal_image import render_image


def draw_tiles(tiles: Sequence[Tile], columns: int, rows: int, together: int = 1) -> list[str]:
    """At most `rows` lines, in the grid with the largest pictures that keeps `together` abreast."""

    def cell(across: int) -> tuple[int, int]:
        return (columns + 1) // across - 1, rows // math.ceil(len(tiles) / across) - 1

    def picture_width(across: int) -> float:
        width, height = cell(across)
        return min(width, 2 * height * 4 / 3)

    if not tiles:
        return []
    across = max(range(together, max(len(tiles), together) + 1, together), key=picture_width)
    width = int(picture_width(across))
    height = cell(across)[1]
    if width < 4 or height < 2:
        return []
    lines = []
    for first in range(0, len(tiles), across):
        drawn = [_draw_tile(tile, width, height) for tile in tiles[first : first + across]]
        for row in range(max(map(len, drawn))):
            lines.append(" ".join(t[row] if row < len(t) else " " * width for t in drawn))
    return lines


def _draw_tile(tile: Tile, width: int, height: int) -> list[str]:
    lines = [] if tile.image is None else render_image(tile.image, width, height)
    padding = " " * (width - lines[0].count("▀")) if lines else ""
    return [
        textwrap.shorten(tile.label, width, placeholder="").ljust(width),
        *(line + padding for line in lines),
    ]
