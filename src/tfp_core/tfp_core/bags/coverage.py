"""When a joint's commands account for its motion, and when some must be missing."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from tfp_core.bags.travel import reach, travel
from tfp_core.sensing.stamps import to_ns

PAUSE_NS = to_ns(0.25)  # commands further apart than this are not one stream

_EARLY_NS = to_ns(0.1)  # a command may be stamped this long after its move began
_STEP_NS = to_ns(0.001)
_MOVED_SHARE = 0.05  # of the reach
_SMALL_JOINT_SHARE = 0.03  # of the reach: a gripper in metres travels this far, noise does not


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


def uncommanded(
    stamps_ns: NDArray[np.int64],
    states: NDArray[np.floating],
    command_stamps_ns: NDArray[np.int64],
    commands: NDArray[np.floating],
) -> list[Uncommanded]:
    """Motion before a joint's first command, or away from one that stands. NaN is no command."""
    found = []
    start_ns, end_ns = int(stamps_ns[0]), int(stamps_ns[-1])
    for joint, least in enumerate(least_moves(states)):
        given = np.isfinite(commands[:, joint])
        times_ns = np.append(command_stamps_ns[given], end_ns + _EARLY_NS)
        targets = commands[given, joint]
        starts = np.searchsorted(stamps_ns, times_ns, "right")
        stops = np.searchsorted(stamps_ns, times_ns - _EARLY_NS, "right")
        if stops[0] and np.ptp(states[: stops[0], joint]) > least:
            found.append(Uncommanded(joint, "start", start_ns, min(int(times_ns[0]), end_ns)))
        for at in np.flatnonzero(np.diff(times_ns) > PAUSE_NS + _EARLY_NS).tolist():
            distances = np.abs(states[starts[at] : stops[at + 1], joint] - targets[at])
            if (distances - np.minimum.accumulate(distances)).max(initial=0) > least:
                span_ns = int(times_ns[at]), min(int(times_ns[at + 1]), end_ns)
                is_last = at == len(targets) - 1
                found.append(Uncommanded(joint, "end" if is_last else "middle", *span_ns))
    return [replace(span, alone=_is_alone(span, command_stamps_ns)) for span in found]
