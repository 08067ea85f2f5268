"""How far joints move, as a yardstick that needs no unit, and the steps that no arm can make."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from tfp_core.sensing.stamps import NS_PER_S

_JUMP_SHARE = 0.25  # of the reach
_JUMP_REACHES_PER_S = 4.0
_JUMP_OVER_NEIGHBOURS = 8.0
_NEIGHBOURS = 4  # steps on each side


def travel(positions: NDArray[np.floating]) -> NDArray[np.float64]:
    """Each joint's range over (N, J) positions, without its rarest outliers."""
    low, high = np.nanpercentile(positions, [1, 99], axis=0)
    return np.asarray(high - low, np.float64)


def reach(positions: NDArray[np.floating]) -> float:
    """What counts as a large move in this take: the longest travel of any joint.

    A robot that stands still has only noise for travel, so its pose sets a floor.
    """
    pose = np.abs(np.nanmedian(positions, axis=0)).max()
    return float(max(travel(positions).max(), 0.1 * pose, 1e-9))


def jumps(
    stamps_ns: NDArray[np.int64], positions: NDArray[np.floating], reach: float
) -> list[tuple[int, float]]:
    """Stamp and size of one joint's steps that are large, fast and unlike those around them."""
    # A value that is only published again says nothing of when the joint moved.
    changed = np.flatnonzero(np.diff(positions, prepend=np.nan) != 0)
    stamps_ns, steps = stamps_ns[changed], np.diff(positions[changed])
    sizes = np.abs(steps)
    speeds = sizes / (np.diff(stamps_ns) / NS_PER_S)
    found = []
    is_large = (sizes > _JUMP_SHARE * reach) & (speeds > _JUMP_REACHES_PER_S * reach)
    for at in np.flatnonzero(is_large).tolist():
        around = np.r_[speeds[max(at - _NEIGHBOURS, 0) : at], speeds[at + 1 :][:_NEIGHBOURS]]
        if not len(around) or speeds[at] > _JUMP_OVER_NEIGHBOURS * np.median(around):
            found.append((int(stamps_ns[at + 1]), float(steps[at])))
    # A reading that flips between two sources jumps at every step, so none stands out.
    reversals = is_large[1:] & is_large[:-1] & (steps[1:] * steps[:-1] < 0)
    if not found and reversals.sum() >= 2 * _NEIGHBOURS:
        found = [(int(stamps_ns[at + 1]), float(steps[at])) for at in np.flatnonzero(reversals)]
    return found
