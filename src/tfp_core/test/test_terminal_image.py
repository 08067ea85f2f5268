import numpy as np
from rich.text import Text

from tfp_core.terminal_image import render_image


def test_a_picture_keeps_its_shape_and_has_two_pixels_a_cell():
    rgb = np.zeros((30, 40, 3), np.uint8)
    rgb[::2], rgb[1::2] = (255, 0, 0), (128, 128, 128)
    lines = render_image(rgb, 40, 50, true_colour=True)
    assert [Text.from_ansi(line).plain for line in lines] == ["▀" * 40] * 15
    assert lines[0].startswith("\x1b[38;2;255;0;0;48;2;128;128;128m")
    assert render_image(rgb, 40, 50, true_colour=False)[0].startswith("\x1b[38;5;196;48;5;244m")
    assert [len(Text.from_ansi(line)) for line in render_image(rgb, 40, 3)] == [8] * 3
