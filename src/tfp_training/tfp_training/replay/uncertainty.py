"""How far replay's figures might move on other takes of the same kind."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike
from scipy import special


def ratio_interval(numerators: ArrayLike, denominators: ArrayLike) -> tuple[float, float] | None:
    """The 95% interval of sum(numerators) / sum(denominators), each with one value for a take.

    The take is the unit, since the errors within one are far from independent. The jackknife with
    Student's t needs no seed, and unlike the bootstrap stays wide when there are few takes.
    """
    above, below = np.array([numerators, denominators], np.float64)
    counts = (above > 0) | (below > 0)
    above, below = above[counts], below[counts]
    if np.count_nonzero(below) < 2:
        return None
    takes = len(below)
    without_each = (above.sum() - above) / (below.sum() - below)
    standard_error = np.sqrt((takes - 1) * without_each.var())
    reach = float(special.stdtrit(takes - 1, 0.975) * standard_error)
    ratio = float(above.sum() / below.sum())
    return max(0.0, ratio - reach), ratio + reach
