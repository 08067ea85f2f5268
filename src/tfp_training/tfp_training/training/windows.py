"""Copying a window out of each of many frames, which is most of the work of making a batch."""

from __future__ import annotations

import ctypes
import functools
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from tfp_core.backbones.diffusion.tuning.compiler import build
from tfp_core.errors import TfpError

Pictures = NDArray[np.uint8]  # (frames, height, width, 3)


@functools.cache
def _kernel() -> ctypes.CDLL | None:
    try:
        return build(Path(__file__).with_suffix(".c"), "-fno-math-errno")
    except TfpError:
        return None  # OpenCV gives the same bytes


def transform(pictures: Pictures, matrix: NDArray[np.float64]) -> None:
    """Multiply every pixel by a matrix, in place."""
    rows = pictures.reshape(-1, pictures.shape[2], 3)
    cv2.transform(rows, matrix, dst=rows)


def _copy_plainly(
    out: Pictures, source: Pictures, frames: NDArray[np.intp], corners: NDArray[np.int64]
) -> None:
    size = np.array(out.shape[1:3])
    starts = corners.clip(0)
    ends = np.minimum(corners + size, source.shape[1:3])
    borders = np.hstack([starts - corners, corners + size - ends])[:, [0, 2, 1, 3]]
    for target, frame, (top, left), (bottom, right), border in zip(
        out, frames.tolist(), starts.tolist(), ends.tolist(), borders.tolist(), strict=True
    ):
        kept = source[frame, top:bottom, left:right]
        above, below, before, after = border
        cv2.copyMakeBorder(kept, above, below, before, after, cv2.BORDER_REPLICATE, dst=target)


def copy_windows(
    out: Pictures,
    source: Pictures,
    frames: NDArray[np.intp],
    corners: NDArray[np.int64],
    gains: NDArray[np.float64] | None = None,
) -> None:
    """Fill `out` from `frames` of `source`, with positive `gains` (3,) for the colours if given.

    `corners` (frames, 2) are each window's top and left. Beyond a frame's edge its pixels repeat.
    """
    _, height, width, _ = out.shape
    corners = np.maximum(corners, (1 - height, 1 - width))
    corners = np.minimum(corners, (source.shape[1] - 1, source.shape[2] - 1))
    fits = len(out) == len(frames) == len(corners) and all(
        each.flags.c_contiguous and each.dtype == np.uint8 and each.shape[3:] == (3,)
        for each in (out, source)
    )
    # The kernel checks nothing, so whatever is unusual goes where it would be refused.
    places = frames.tolist() or [0]
    if not (fits and 0 <= min(places) <= max(places) < len(source) and (kernel := _kernel())):
        _copy_plainly(out, source, frames, corners)
        if gains is not None:
            transform(out, np.diag(gains))
        return
    sizes = (*out.shape[:3], *source.shape[1:3])
    indices = [np.ascontiguousarray(v, np.int64) for v in (frames, corners, sizes)]
    arrays: list[NDArray[np.generic]] = [out, source, *indices]
    factors = None if gains is None else (ctypes.c_float * 3)(*gains.tolist())
    kernel.copy_windows(*(ctypes.c_void_p(array.ctypes.data) for array in arrays), factors)
