"""How much a success count, or a mean score, says."""

from __future__ import annotations

import math
import statistics
from collections.abc import Sequence

_Z_95 = 1.959964


def wilson_interval(successes: int, trials: int) -> tuple[float, float]:
    """The 95% Wilson score interval of a success rate."""
    if trials == 0:
        return 0.0, 1.0
    z2 = _Z_95**2
    centre = (successes + z2 / 2) / (trials + z2)
    half = _Z_95 * math.sqrt(successes * (trials - successes) / trials + z2 / 4) / (trials + z2)
    return max(0.0, centre - half), min(1.0, centre + half)


def mean_interval(values: Sequence[float]) -> tuple[float, float] | None:
    """The 95% Student interval of a mean. None for a single value."""
    from scipy.special import stdtrit  # slow to import, and the console needs only counts

    if len(values) < 2:
        return None
    mean, error = statistics.fmean(values), statistics.stdev(values) / math.sqrt(len(values))
    half = float(stdtrit(len(values) - 1, 0.975)) * error
    return mean - half, mean + half


def describe_rate(successes: int, trials: int) -> str:
    low, high = wilson_interval(successes, trials)
    return f"{successes}/{trials} (95% interval {low:.0%} to {high:.0%})"
