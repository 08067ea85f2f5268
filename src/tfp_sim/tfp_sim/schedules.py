"""The paper's four observation schedules (appendix D.1)."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

import numpy as np

from tfp_core.errors import TfpError, suggest

# By name: each interval between captures in seconds, and its probability.
SCHEDULES: dict[str, dict[float, float]] = {
    "10hz": {0.1: 1.0},
    "5hz": {0.2: 1.0},
    "jitter": {0.05: 0.25, 0.1: 0.25, 0.15: 0.25, 0.2: 0.25},
    "dropout": {0.1: 0.6, 0.2: 0.2, 0.4: 0.2},
}


def require_schedule(name: str) -> None:
    if name not in SCHEDULES:
        raise TfpError(f"There is no schedule '{name}'. {suggest(name, SCHEDULES)}")


def intervals_s(name: str, rng: np.random.Generator) -> Iterator[float]:
    """An endless run of times from one capture to the next."""
    require_schedule(name)
    intervals, chances = zip(*SCHEDULES[name].items(), strict=True)
    return (float(rng.choice(intervals, p=chances)) for _ in itertools.count())
