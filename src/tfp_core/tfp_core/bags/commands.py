"""A topic of commands, of any type that is read, as one track on the clock of the states."""

from __future__ import annotations

import functools
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tfp_core.bags.track import Track, admit_stamps
from tfp_core.bags.trajectories import Plan, followed_paths
from tfp_core.errors import TfpError
from tfp_core.sensing.joints import LARGEST_POSITION
from tfp_core.sensing.stamps import stamp_ns

_MOST_VALUES = 1000
_MOST_GROUPS = 256

Rows = tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.float64]]  # stamps, logs, values


@dataclass
class _Group:
    """The messages that name the same joints. Each publisher's stamps advance on their own."""

    stamps_ns: list[int] = field(default_factory=list)
    logs_ns: list[int] = field(default_factory=list)
    contents: list[Any] = field(default_factory=list)  # positions, or plans

    def add(self, stamp: int, log_time_ns: int, content: Any) -> None:
        self.stamps_ns.append(stamp)
        self.logs_ns.append(log_time_ns)
        self.contents.append(content)


def _numbers(values: Any) -> NDArray[np.float64]:
    """With NaN for what is no position."""
    numbers = np.array(values, np.float64)
    return np.where(np.abs(numbers) < LARGEST_POSITION, numbers, np.nan)


def _plan(message: Any) -> Plan:
    points, width = message.points, len(message.joint_names)
    due_ns = np.array([stamp_ns(point.time_from_start) for point in points], np.int64)
    if any(len(point.positions) != width for point in points):
        raise TfpError("its points have no position for each name.")
    if (np.diff(due_ns, prepend=-1) <= 0).any():
        raise TfpError("its points' time_from_start does not increase.")
    positions = _numbers([point.positions for point in points]).reshape(len(points), width)
    if points and all(len(point.velocities) == width for point in points):
        velocities = _numbers([point.velocities for point in points])
        if np.isfinite(velocities).all() and np.isfinite(positions).all():
            return Plan(due_ns, positions, velocities)
    return Plan(due_ns, positions, None)


def _on_state_clock(logs_ns: NDArray[np.int64], states: Sequence[Track]) -> NDArray[np.int64]:
    """The stamp of a joint state that arrived at each log time. The two clocks may differ."""
    base = max(states, key=len, default=None)
    if not base:
        return logs_ns
    order = np.argsort(base.log_times_ns, kind="stable")
    known_ns = base.log_times_ns[order]
    leads_ns = base.stamps_ns[order] - known_ns
    drifts_ns = np.interp(logs_ns - known_ns[0], known_ns - known_ns[0], leads_ns - leads_ns[0])
    stamps_ns = logs_ns + leads_ns[0] + np.rint(drifts_ns).astype(np.int64)
    if base.rewound:  # what came later belongs to another pass
        stamps_ns[logs_ns > known_ns[-1]] = -1
    return np.asarray(stamps_ns, np.int64)


class CommandLog:
    """Collects one topic's messages. `listed` says which joints their values stand for."""

    def __init__(self, topic: str, listed: Sequence[str] = ()) -> None:
        self._topic, self._listed = topic, tuple(listed)
        self._groups: dict[tuple[str, ...], _Group] = defaultdict(_Group)
        self._unnamed: set[tuple[str, ...]] = set()

    def _names(self, names: Sequence[str], width: int) -> tuple[str, ...]:
        if not 0 < width <= _MOST_VALUES or len(names) not in (0, width):
            raise TfpError("it has no finite position for each name.")
        if self._listed and len(self._listed) != width:
            raise TfpError(
                f"it has {width} values, and robot.commands.joints lists {len(self._listed)}."
            )
        if len(self._groups) >= _MOST_GROUPS:
            raise TfpError(f"its messages name over {_MOST_GROUPS} different sets of joints.")
        if self._listed or names:
            return self._listed or tuple(names)
        self._unnamed.add(numbers := tuple(str(number) for number in range(width)))
        return numbers

    def add(self, message: Any, log_time_ns: int) -> None:
        """Raises `TfpError` for a message that commands no position."""
        stamp = stamp_ns(message.header.stamp) if hasattr(message, "header") else 0
        if hasattr(message, "points"):
            if message.points:
                names = self._names(message.joint_names, len(message.joint_names))
                self._groups[names].add(stamp, log_time_ns, _plan(message))
                return
            for names, group in self._groups.items():
                stop = Plan(np.empty(0, np.int64), np.empty((0, len(names))), None)
                group.add(stamp, log_time_ns, stop)
            return
        if hasattr(message, "position"):
            given, values = message.name, message.position
        else:
            start = message.layout.data_offset if hasattr(message, "layout") else 0
            given, values = (), np.atleast_1d(message.data)[start:]
        names = self._names(given, len(values))
        if np.isnan(values := _numbers(values)).all():
            raise TfpError("it has no finite position for each name.")
        self._groups[names].add(stamp, log_time_ns, values)

    def _measured(
        self, states: Sequence[Track], names: Sequence[str], at_ns: int
    ) -> NDArray[np.float64]:
        """Where the joints were, or NaN. Of two arms, the one whose topic is most like this."""
        found: dict[str, float] = {}
        for state in sorted(states, key=lambda state: state.likeness(self._topic)):
            if len(state):
                row = state.values[max(bisect_right(state.stamps_ns, at_ns) - 1, 0)]
                found.update(zip((n.rpartition("/")[2] for n in state.names), row, strict=True))
                found.update(zip(state.names, row, strict=True))
        return np.array([found.get(name, np.nan) for name in names])

    def _rows(
        self, names: tuple[str, ...], by_arrival: bool, states: Sequence[Track]
    ) -> tuple[Rows, Counter[str], bool]:
        group = self._groups[names]
        stamps, logs = np.array(group.stamps_ns, np.int64), np.array(group.logs_ns, np.int64)
        are_plans, rows = isinstance(group.contents[0], Plan), np.arange(len(stamps))
        if by_arrival or are_plans:  # a trajectory without a stamp starts at once
            stamps = np.where(stamps == 0, _on_state_clock(logs, states), stamps)
            rows = np.flatnonzero((np.diff(stamps, append=-2) != 0) & (stamps >= 0))  # last wins
        kept, refused, rewound = admit_stamps(stamps[rows].tolist(), logs[rows].tolist())
        rows = rows[kept]
        stamps, logs, contents = stamps[rows], logs[rows], [group.contents[row] for row in rows]
        if are_plans and contents:
            measured = functools.partial(self._measured, states, names)
            paths = followed_paths(stamps.tolist(), contents, measured)
            times, contents = [path[0] for path in paths], [path[1] for path in paths]
            counts, due_ns = [len(own) for own in times], np.concatenate(times)
            stamps, logs = (np.repeat(start, counts) + due_ns for start in (stamps, logs))
        values = np.vstack([np.empty((0, len(names))), *contents])
        return (stamps, logs, values), refused, rewound

    def track(self, states: Sequence[Track]) -> Track | None:
        """All the messages as one track, or None if there was none."""
        if not self._groups:
            return None
        names = tuple(dict.fromkeys(name for own in self._groups for name in own))
        stamped = {own: any(group.stamps_ns) for own, group in self._groups.items()}
        parts = {own: self._rows(own, not stamped[own], states) for own in self._groups}
        every_stamp = np.concatenate([rows[0] for rows, _, _ in parts.values()])
        every_log = np.concatenate([rows[1] for rows, _, _ in parts.values()])
        stamps, firsts = np.unique(every_stamp, return_index=True)
        values = np.full((len(stamps), len(names)), np.nan)
        for own, ((own_stamps, _, own_values), _, _) in parts.items():
            place = np.searchsorted(stamps, own_stamps)[:, None], [names.index(n) for n in own]
            values[place] = np.where(np.isnan(own_values), values[place], own_values)
        return Track(
            self._topic,
            stamps,
            every_log[firsts],
            np.arange(len(stamps)),
            names,
            values,
            sum((refused for _, refused, _ in parts.values()), Counter()),
            any(rewound for _, _, rewound in parts.values()),
            named=not self._unnamed.issuperset(self._groups),
            by_arrival=not all(stamped.values()),
        )
