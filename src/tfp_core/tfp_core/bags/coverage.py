"""When a joint's commands account for its motion, and when some must be missing."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from tfp_core.bags import following
from tfp_core.bags.travel import reach, travel
from tfp_core.sensing.stamps import to_ns

PAUSE_NS = to_ns(0.25)  # commands further apart than this are not one stream

_EARLY_NS = to_ns(0.1)  # a command may be stamped this long after its move began
_STEP_NS = to_ns(0.001)
_MOVED_SHARE = 0.05  # of the reach
_SMALL_JOINT_SHARE = 0.03  # of the reach: a gripper in metres travels this far, noise does not
_FOLLOWS = 0.7  # of a joint's variance

Series = tuple[NDArray[np.int64], NDArray[np.floating]]  # one joint's stamps and positions


@dataclass(frozen=True)
class Uncommanded:
    """A time in which a joint moved, although no recorded command told it to."""

    joint: int
    where: Literal["start", "middle", "end"]
    first_ns: int
    last_ns: int
    alone: bool = False  # the other joints' commands went on all that time


def standing(
    stamps_ns: NDArray[np.int64], commands: NDArray[np.floating]
) -> tuple[NDArray[np.int64], NDArray[np.floating]]:
    """One joint's commands, each repeated just before the next if that comes after a pause.

    A command stands until the next. Interpolating across the pause would start the move early.
    """
    gaps_ns = np.diff(stamps_ns)
    period_ns = int(np.median(gaps_ns)) if len(gaps_ns) else 0
    step_ns = min(period_ns, PAUSE_NS // 2)
    pauses = np.flatnonzero(gaps_ns > PAUSE_NS + step_ns) + 1
    if period_ns > PAUSE_NS + step_ns:  # sent only on a change, so there is no period to go by
        step_ns = _STEP_NS
    return (
        np.insert(stamps_ns, pauses, stamps_ns[pauses] - step_ns),
        np.insert(commands, pauses, commands[pauses - 1]),
    )


def least_moves(states: NDArray[np.floating]) -> NDArray[np.float64]:
    """For each joint, the distance from which on it has moved, and not just settled."""
    travels, large = travel(states), reach(states)
    own = np.where(travels > _SMALL_JOINT_SHARE * large, 0.75 * travels, np.inf)
    return np.minimum(own, _MOVED_SHARE * large)


def _is_alone(span: Uncommanded, stamps_ns: NDArray[np.int64]) -> bool:
    during = stamps_ns[(stamps_ns > span.first_ns) & (stamps_ns < span.last_ns)]
    gaps_ns = np.diff(during, prepend=span.first_ns, append=span.last_ns)
    return bool(len(during) and gaps_ns.max() <= PAUSE_NS)


def commands_on(
    grid_ns: NDArray[np.int64], stamps_ns: NDArray[np.int64], commands: NDArray[np.floating]
) -> NDArray[np.float64]:
    """Commands (M, J) on a grid, with NaN before a joint's first one and after the last of all."""
    gridded = np.full((len(grid_ns), commands.shape[1]), np.nan)
    for index, command in enumerate(commands.T):
        if (given := np.isfinite(command)).any():
            times_ns, values = standing(stamps_ns[given], command[given])
            during = (grid_ns >= times_ns[0]) & (grid_ns <= stamps_ns[-1])
            column = following.resample(grid_ns, times_ns, values[:, None])[:, 0]
            gridded[during, index] = column[during]
    return gridded


def _spans(joint: int, least: float, went: Series, told: Series) -> list[Uncommanded]:
    (stamps_ns, state), (times_ns, targets), found = went, told, []
    start_ns, end_ns = int(stamps_ns[0]), int(stamps_ns[-1])
    times_ns = np.append(times_ns, end_ns + _EARLY_NS)
    starts = np.searchsorted(stamps_ns, times_ns, "right")
    stops = np.searchsorted(stamps_ns, times_ns - _EARLY_NS, "right")
    if stops[0] and np.ptp(state[: stops[0]]) > least:
        found.append(Uncommanded(joint, "start", start_ns, min(int(times_ns[0]), end_ns)))
    for at in np.flatnonzero(np.diff(times_ns) > PAUSE_NS + _EARLY_NS).tolist():
        distances = np.abs(state[starts[at] : stops[at + 1]] - targets[at])
        if (distances - np.minimum.accumulate(distances)).max(initial=0) > least:
            span_ns = int(times_ns[at]), min(int(times_ns[at + 1]), end_ns)
            is_last = at == len(targets) - 1
            found.append(Uncommanded(joint, "end" if is_last else "middle", *span_ns))
    return found


def _as_followed(went: Series, told: Series) -> Series:
    """The commands in the joint's own unit, if it clearly follows them in another."""
    grid_ns = following.time_grid(went[0])
    grid_ns = grid_ns[grid_ns >= told[0][0]]
    if not len(grid_ns):
        return told
    state, command = (
        following.resample(grid_ns, stamps_ns, values[:, None])[:, 0]
        for stamps_ns, values in (went, standing(*told))
    )
    line = following.fit_line(state, command)
    follows = line.fit > _FOLLOWS and line.scale > 0  # stale commands, too, seem opposite
    return (told[0], line.scale * told[1] + line.offset) if follows else told


def uncommanded(
    stamps_ns: NDArray[np.int64],
    states: NDArray[np.floating],
    command_stamps_ns: NDArray[np.int64],
    commands: NDArray[np.floating],
) -> list[Uncommanded]:
    """Motion before a joint's first command, or away from one that stands. NaN is no command."""
    found = []
    for joint, least in enumerate(least_moves(states).tolist()):
        given = np.isfinite(commands[:, joint])
        went, told = (
            (stamps_ns, states[:, joint]),
            (command_stamps_ns[given], commands[given, joint]),
        )
        spans = _spans(joint, least, went, told)
        if spans and given.any():
            spans = min(spans, _spans(joint, least, went, _as_followed(went, told)), key=len)
        found += spans
    return [replace(span, alone=_is_alone(span, command_stamps_ns)) for span in found]
