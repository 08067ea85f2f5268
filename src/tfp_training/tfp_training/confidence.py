"""How much a success count says."""

from __future__ import annotations

import math

_Z_95 = 1.959964


def wilson_interval(successes: int, trials: int) -> tuple[float, float]:
    """The 95% Wilson score interval of a success rate."""
    if trials == 0:
        return 0.0, 1.0
    z2 = _Z_95**2
    centre = (successes + z2 / 2) / (trials + z2)
    half = _Z_95 * math.sqrt(successes * (trials - successes) / trials + z2 / 4) / (trials + z2)
    return max(0.0, centre - half), min(1.0, centre + half)


def describe_rate(successes: int, trials: int) -> str:
    low, high = wilson_interval(successes, trials)
    return f"{successes}/{trials} (95% interval {low:.0%} to {high:.0%})"
