"""Timing that a busy machine disturbs as little as possible."""

from __future__ import annotations

import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

Figures = dict[str, float]


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def medians_s(*works: Callable[[], object], rounds: int, calls: int = 1) -> list[float]:
    """The median time of each of `works`, which take turns so that all meet the same conditions."""
    times: list[list[float]] = [[] for _ in works]
    for _ in range(rounds):
        for work, taken in zip(works, times, strict=True):
            taken.extend(seconds(work) for _ in range(calls))
    return [float(np.median(taken)) for taken in times]


def resident_mib(pid: int | str = "self") -> float:
    """A process's resident memory, without mapped files and shared memory. Linux only."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("RssAnon:")[2].split()[0]) / 1024
