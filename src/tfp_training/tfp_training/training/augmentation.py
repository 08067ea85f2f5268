"""Changes to training's pictures that leave their labels true."""

from __future__ import annotations

import cv2
import numpy as np
from numpy.typing import NDArray


def augment_into(
    out: NDArray[np.uint8],
    source: NDArray[np.uint8],
    frames: NDArray[np.intp],
    shift: int,
    jitter: float,
    rng: np.random.Generator,
) -> None:
    """Copy frames, each from its own window, under one change of lighting for the whole history.

    A window has the size of `out`. It lies anywhere in the frame, or up to `shift` pixels past its
    edge, whose pixels are then repeated.
    """
    size = np.array(out.shape[1:3])
    whole = np.array(source.shape[1:3])
    if shift or (size != whole).any():
        corners = rng.integers(whole - size + 2 * shift + 1, size=(len(frames), 2)) - shift
        corners = corners.clip(1 - size, whole - 1)
        starts = corners.clip(0)
        ends = np.minimum(corners + size, whole)
        borders = np.hstack([starts - corners, corners + size - ends])[:, [0, 2, 1, 3]]
        for target, frame, (top, left), (bottom, right), border in zip(
            out, frames.tolist(), starts.tolist(), ends.tolist(), borders.tolist(), strict=True
        ):
            kept = source[frame, top:bottom, left:right]
            above, below, before, after = border
            cv2.copyMakeBorder(kept, above, below, before, after, cv2.BORDER_REPLICATE, dst=target)
    else:
        source.take(frames, axis=0, out=out, mode="clip")  # the default mode copies twice
    if jitter:
        gains = rng.uniform(1 - jitter, 1 + jitter, size=3)
        rows = out.reshape(-1, out.shape[2], 3)
        cv2.transform(rows, np.diag(gains), dst=rows)
