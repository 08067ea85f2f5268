"""The statistics by which LeRobot normalises each feature."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

_QUANTILES = {"q01": 0.01, "q10": 0.1, "q50": 0.5, "q90": 0.9, "q99": 0.99}
_SAMPLED_SIDE = 128

Stats = dict[str, list[Any]]


def vector_stats(values: NDArray[Any]) -> Stats:
    """Of (frames,) or (frames, values)."""
    rows = values.reshape(len(values), -1).astype(np.float64)
    stats = {name: getattr(rows, name)(axis=0) for name in ("min", "max", "mean", "std")}
    stats.update({name: np.quantile(rows, q, axis=0) for name, q in _QUANTILES.items()})
    return {**{name: value.tolist() for name, value in stats.items()}, "count": [len(rows)]}


def colour_counts(rgb: NDArray[np.uint8]) -> NDArray[np.int64]:
    """A (3, 256) histogram of a sample of the pixels. Histograms add up across frames."""
    stride = max(1, max(rgb.shape) // _SAMPLED_SIDE)
    channels = rgb[::stride, ::stride].reshape(-1, 3).T
    return np.stack([np.bincount(channel, minlength=256) for channel in channels])


def picture_stats(counts: NDArray[np.int64], frames: int) -> Stats:
    """By channel, from 0 to 1, in LeRobot's shape of (3, 1, 1)."""
    levels, shares = np.arange(256) / 255, counts / counts.sum(axis=1, keepdims=True)
    mean, below = shares @ levels, shares.cumsum(axis=1)
    stats = {
        "min": levels[(counts > 0).argmax(axis=1)],
        "max": levels[255 - (counts[:, ::-1] > 0).argmax(axis=1)],
        "mean": mean,
        "std": np.sqrt((shares * np.square(levels - mean[:, None])).sum(axis=1)),
        **{name: levels[(below >= q).argmax(axis=1)] for name, q in _QUANTILES.items()},
    }
    return {**{name: v.reshape(3, 1, 1).tolist() for name, v in stats.items()}, "count": [frames]}
