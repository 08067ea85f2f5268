"""How one signal follows another: after what lag, and along what line."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tfp_core.bags.travel import reach, travel
from tfp_core.sensing.stamps import NS_PER_S, to_ns, to_s

DEGREE = math.pi / 180
LONGEST_LAG_S = 2.0

_ORDINARY_LAGS_S = (-0.07, 0.29)  # a command leads its joint by the arm's response time
_STEP_NS = to_ns(0.02)
_MOST_STEPS = 3000
_SPEED_SPAN_NS = to_ns(0.2)
_NOISE = 0.001  # of a joint's variance: fits that are better than this are all alike
_TICK = 2 * math.pi / 4096  # of Dynamixel and Feetech servos
_UNITS = (1, DEGREE, _TICK, 0.001, 0.01, 0.1, 0.5)


def is_ordinary(lag_s: Any) -> Any:
    """Whether an arm could have this lag, or each of these."""
    return (lag_s > _ORDINARY_LAGS_S[0]) & (lag_s < _ORDINARY_LAGS_S[1])


@dataclass(frozen=True)
class Line:
    """state = scale * command + offset, which explains `fit` of the state's variance."""

    scale: float
    offset: float
    fit: float


def time_grid(stamps_ns: NDArray[np.int64]) -> NDArray[np.int64]:
    step_ns = max(_STEP_NS, int(stamps_ns[-1] - stamps_ns[0]) // _MOST_STEPS)
    return np.arange(stamps_ns[0], stamps_ns[-1] + 1, step_ns)


def resample(
    grid_ns: NDArray[np.int64], stamps_ns: NDArray[np.int64], values: NDArray[np.floating]
) -> NDArray[np.float64]:
    """(N, J) values on the grid. Beyond their ends, the first and the last stand."""
    wanted, known = ((times - grid_ns[0]) / NS_PER_S for times in (grid_ns, stamps_ns))
    return np.stack([np.interp(wanted, known, column) for column in values.T], axis=1)


def delayed(values: NDArray[np.float64], steps: int) -> NDArray[np.float64]:
    """Rows moved later by `steps`, with NaN where there is none."""
    moved = np.roll(values, steps, axis=0)
    moved[slice(0, steps) if steps >= 0 else slice(steps, None)] = np.nan
    return moved


def fits(states: NDArray[np.float64], commands: NDArray[np.float64]) -> NDArray[np.float64]:
    """By column, the share of the state's variance that a line explains. NaN is no command."""
    given = np.isfinite(commands)
    count = np.maximum(given.sum(axis=0), 1)
    x, y = (np.where(given, values, 0) for values in (commands, states))
    x, y = ((values - values.sum(axis=0) / count) * given for values in (x, y))
    spread = (x * x).sum(axis=0) * (y * y).sum(axis=0)
    return np.asarray((x * y).sum(axis=0) ** 2 / np.maximum(spread, 1e-24))


def fit_line(state: NDArray[np.float64], command: NDArray[np.float64]) -> Line:
    """For finite samples. A scale that is nearly a change of unit is taken to be exactly that."""
    fit = float(fits(state, command))
    if fit < 1e-6:
        return Line(1.0, float(np.median(state - command)), 0.0)
    size = float(np.std(state) / np.std(command))
    if len(np.unique(command)) < len(command) / 5:  # steps, whose ends say more than the way there
        size = float(travel(state) / np.maximum(travel(command), np.ptp(command) / 2)) or size
    units = [*_UNITS, *(1 / unit for unit in _UNITS)]
    size = next((unit for unit in units if abs(size / unit - 1) < 0.05), size)
    scale = math.copysign(size, np.cov(state, command)[0, 1])
    offset = float(np.median(state - scale * command))
    return Line(scale, offset if abs(offset) > 0.02 * np.ptp(state) else 0.0, fit)


def are_speeds(
    grid_ns: NDArray[np.int64], states: NDArray[np.float64], commands: NDArray[np.float64]
) -> bool:
    """Whether most joints move at a speed that is in proportion to their commands."""
    steps = max(1, _SPEED_SPAN_NS // int(grid_ns[1] - grid_ns[0]))
    given = np.isfinite(commands[:-steps])
    told = np.where(given, commands[:-steps], 0)
    speeds = (states[steps:] - states[:-steps]) * given
    sizes = np.linalg.norm(told, axis=0) * np.linalg.norm(speeds, axis=0)
    cosines = (told * speeds).sum(axis=0) / np.maximum(sizes, 1e-24)
    # Positions can look so too, in one steady move or after a long lag.
    errors = np.abs(states[:-steps] * given - told).sum(axis=0)
    are_apart = errors > 0.7 * np.abs(states[:-steps] * given).sum(axis=0)
    return bool(np.mean((cosines > 0.7) & are_apart & (fits(states, commands) < 0.8)) > 0.5)


def find_lag(
    grid_ns: NDArray[np.int64], states: NDArray[np.float64], commands: NDArray[np.float64]
) -> tuple[int, float]:
    """By how many steps, and seconds, the states trail the commands, whatever their unit or sign.

    A steady move fits at any lag, so one beyond the ordinary must fit clearly better.
    """
    step_s = to_s(int(grid_ns[1] - grid_ns[0]))
    most = min(round(LONGEST_LAG_S / step_s), len(grid_ns) // 3)
    lags = np.arange(-most, most + 1)
    weights = np.minimum(travel(states) / reach(states), 0.3) ** 2 + 1e-12
    moving = weights > 0.05 * weights.max()
    states, commands, weights = states[:, moving], commands[:, moving], weights[moving]
    unexplained = 1 - np.array([fits(states, delayed(commands, lag)) for lag in lags.tolist()])
    # A geometric mean, so that a joint which fits at no lag hides nothing.
    misfits = np.exp(np.average(np.log(unexplained + _NOISE), axis=1, weights=weights))
    best = misfits.argmin()
    ordinary = np.where(is_ordinary(lags * step_s), misfits, np.inf).argmin()
    is_clear = misfits[best] < 0.1 and misfits[ordinary] > 2 * misfits[best]
    steps = int(lags[best if is_clear else ordinary])
    return steps, steps * step_s
