"""Changes to training's pictures that leave their labels true.

A batch has hundreds of frames, so each change is drawn for a run of frames and applied to all of
them in one pass over their bytes.
"""

from __future__ import annotations

import itertools
from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tfp_core.config import TrainingConfig
from tfp_core.config.augmentation import AugmentationConfig
from tfp_training.training.windows import Pictures, copy_windows, transform

# Rows: brightness, and two axes of colour. They are orthonormal, so the transpose leads back.
_OPPONENT = np.array([[1, 1, 1], [1, -1, 0], [1, 1, -2]]) / np.sqrt([[3], [2], [6]])
_LIGHTINGS = 2  # in a history, so that a change of light is never taken for an event
_SATURATION_STOPS = 1.0
_COLOUR_INTO_BRIGHTNESS = 0.8
_BLACK_LEVEL = 20.0
_PATCH_RADII = (0.04, 0.22)  # shares of the picture's height
_PATCH_SHADING = 0.4
_COVER_RADII = (0.4, 1.6)
_COVERED_FRAMES = 16  # at most


def augment_views(
    views: Mapping[str, Pictures],
    sources: Mapping[str, ArrayLike],
    frames: NDArray[np.intp],
    training: TrainingConfig | None,
    rng: np.random.Generator,
) -> None:
    """Fill each camera's view with a history's frames, changed as `training` says, if given."""
    shift, jitter = (training.image_shift, training.colour_jitter) if training else (0, 0.0)
    settings = training.augmentation if training else None
    for name, out in views.items():
        source = np.asarray(sources[name])
        if settings is None:
            augment_into(out, source, frames, shift, jitter, rng)
            continue
        reach = round(settings.camera_shift * source.shape[2])
        offset = rng.integers(-reach, reach + 1, size=2)
        copy_windows(out, source, frames, _draw_corners(out, source, shift, rng, offset))
        for _ in range(settings.patches):
            _paste_patch(out[_run(len(out), 2 * len(out), rng)], _PATCH_RADII, rng)
        _relight(out, settings, jitter, rng)
    # With a single camera, a cover would leave labels that nothing explains.
    if settings is not None and len(views) > 1 and rng.random() < settings.camera_dropout:
        out = list(views.values())[rng.integers(len(views))]
        _paste_patch(out[_run(len(out), _COVERED_FRAMES, rng)], _COVER_RADII, rng)


def augment_into(
    out: Pictures,
    source: Pictures,
    frames: NDArray[np.intp],
    shift: int,
    jitter: float,
    rng: np.random.Generator,
) -> None:
    """Copy frames, each from its own window, under one change of lighting for the whole history."""
    corners = _draw_corners(out, source, shift, rng, np.zeros(2, int))
    gains = rng.uniform(1 - jitter, 1 + jitter, size=3) if jitter else None
    copy_windows(out, source, frames, corners, gains)


def _draw_corners(
    out: Pictures, source: Pictures, shift: int, rng: np.random.Generator, offset: NDArray[np.int_]
) -> NDArray[np.int64]:
    """A window has the size of `out`. It lies anywhere in the frame, or up to `shift` pixels past.

    All windows then move by `offset`.
    """
    places = [source.shape[axis] - out.shape[axis] + 2 * shift + 1 for axis in (1, 2)]
    if places == [1, 1] and not offset.any():
        return np.zeros((len(out), 2), np.int64)
    # One bound for both axes is several times faster, and draws the same numbers.
    bounds = places[0] if places[0] == places[1] else places
    return rng.integers(bounds, size=(len(out), 2)) + (offset - shift)


def _relight(
    out: Pictures, settings: AugmentationConfig, jitter: float, rng: np.random.Generator
) -> None:
    """Give each of a few runs of frames its own hues, white balance and exposure."""
    draws = rng.uniform(-1, 1, (_LIGHTINGS, 9))
    turn, saturation, exposure, black = draws[:, :4].T
    mixing = np.zeros((_LIGHTINGS, 3, 3))
    mixing[:, 0, 0] = 1  # grey stays grey
    mixing[:, 0, 1:] = _COLOUR_INTO_BRIGHTNESS * draws[:, 4:6]
    hue = 2 ** (_SATURATION_STOPS * saturation) * np.exp(1j * np.pi * turn)
    mixing[:, 1, 1] = mixing[:, 2, 2] = hue.real
    mixing[:, 1, 2] = -hue.imag
    mixing[:, 2, 1] = hue.imag
    mixing[rng.random(_LIGHTINGS) >= settings.recolour] = np.eye(3)

    gains = 2 ** (settings.exposure_stops * exposure[:, None]) * (1 + jitter * draws[:, 6:])
    matrices = np.empty((_LIGHTINGS, 3, 4))
    matrices[..., :3] = gains[..., None] * (_OPPONENT.T @ mixing @ _OPPONENT)
    matrices[..., 3] = _BLACK_LEVEL * settings.exposure_stops * black[:, None]
    cuts = [0, *sorted(rng.integers(len(out) + 1, size=_LIGHTINGS - 1).tolist()), len(out)]
    for matrix, (start, end) in zip(matrices, itertools.pairwise(cuts), strict=True):
        if start < end:
            transform(out[start:end], matrix)


def _run(count: int, longest: int, rng: np.random.Generator) -> slice:
    """Some of `count` frames. Runs overhang both ends, so that the first frames get their share."""
    length = longest * rng.random()
    start = (count + length) * rng.random() - length
    return slice(max(0, round(start)), round(start + length))


def _paste_patch(run: Pictures, radii: tuple[float, float], rng: np.random.Generator) -> None:
    """Lay a shaded ellipse over a run of frames, as an object would that stood there.

    Half take their colour from the picture, so that no colour alone marks the task's objects.
    """
    count, height, width, _ = run.shape
    if not count:
        return
    y, x, tall, wide, tilt, borrowed, *colour = rng.random(9).tolist()
    least, most = radii
    radius_y, radius_x = (height * (least + (most - least) * size) for size in (tall, wide))
    y, x = y * height, x * width
    top, left = max(0, int(y - radius_y)), max(0, int(x - radius_x))
    box = run[:, top : int(y + radius_y) + 1, left : int(x + radius_x) + 1]
    down = ((np.arange(box.shape[1]) + top - y) / radius_y)[:, None, None]
    across = ((np.arange(box.shape[2]) + left - x) / radius_x)[:, None]
    paint = _vivid_pixel(run[0], rng) if borrowed < 0.5 else 255 * np.array(colour)
    shade = 1 + _PATCH_SHADING * ((2 * tilt - 1) * across - down) / 2
    inside = (down**2 + across**2 <= 1).repeat(3, axis=2)
    # These two are many times faster than an assignment through a mask.
    box *= (~inside).view(np.uint8)
    box += (np.minimum(paint * shade, 255) * inside).astype(np.uint8)


def _vivid_pixel(picture: NDArray[np.uint8], rng: np.random.Generator) -> NDArray[np.uint8]:
    """Of some pixels, the least like the rest: more often an object's than the table's."""
    pixels = picture.reshape(-1, 3)
    some = pixels[rng.integers(len(pixels), size=16)]
    pixel: NDArray[np.uint8] = some[np.abs(some - some.mean(0)).sum(1).argmax()]
    return pixel
