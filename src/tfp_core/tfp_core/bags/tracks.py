"""One pass over a bag that leaves each stream's usable stamps, by the same rules as live."""

from __future__ import annotations

import zlib
from array import array
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tfp_core.bags.reader import Bag
from tfp_core.bags.streams import Streams
from tfp_core.errors import TfpError
from tfp_core.sensing.joints import named_positions
from tfp_core.sensing.stamps import SILENCE_LIMIT_S, StampGuard, bag_clock_ns, stamp_ns, to_ns

_FOLLOWERS, _FEWEST_FOLLOWERS = 50, 10
_REWIND_STEP_NS = to_ns(0.5)


@dataclass(frozen=True)
class Track:
    """The N messages of one stream whose stamps are usable, up to a rewind if there is one."""

    topic: str
    stamps_ns: NDArray[np.int64]  # (N,), increasing
    log_times_ns: NDArray[np.int64]  # (N,)
    indices: NDArray[np.int64]  # (N,), among the stream's decodable messages
    names: tuple[str, ...]  # of the joints; empty for a camera
    values: NDArray[np.float64]  # (N, joints) positions, or (N, 1) checksums of the pictures
    refused: Counter[str]  # stamps, by cause
    rewound: bool

    def __len__(self) -> int:
        return len(self.stamps_ns)

    @property
    def period_ns(self) -> int:
        """The typical time between messages; 0 for a single one."""
        return int(np.median(np.diff(self.stamps_ns))) if len(self) > 1 else 0


@dataclass
class Tracks:
    cameras: dict[str, Track] = field(default_factory=dict)  # by camera name
    states: list[Track] = field(default_factory=list)
    actions: list[Track] = field(default_factory=list)
    undecodable: dict[str, tuple[int, str]] = field(default_factory=dict)  # count, first cause

    @property
    def observed(self) -> list[Track]:
        """What an observation draws on, the reference camera first."""
        return [*self.cameras.values(), *self.states]

    @property
    def everything(self) -> list[Track]:
        return [*self.observed, *self.actions]


def _arrival_clock_ns(stamps: NDArray[np.int64], logs: NDArray[np.int64]) -> NDArray[np.int64]:
    """`bag_clock_ns`, but a stamp that all of the next ones come after is never in the future.

    Against log times alone, the start of a slowed or paused simulation would look like it.
    """
    clock = bag_clock_ns(stamps.tolist(), logs.tolist())
    judged = len(stamps) - _FEWEST_FOLLOWERS
    if judged > 0:
        later = np.where(stamps > 0, stamps, 2**62)[1:]
        later = np.pad(later, (0, _FOLLOWERS), mode="edge")
        earliest = np.lib.stride_tricks.sliding_window_view(later, _FOLLOWERS)[:judged].min(axis=1)
        in_order = np.flatnonzero((stamps[:judged] <= earliest) & (earliest < 2**62))
        clock[in_order] = stamps[in_order]
    return clock


def _is_rewind(
    stamps: Sequence[int], logs: Sequence[int], run: list[int], after: int | None
) -> bool:
    """Whether a run of backward stamps is time starting over, as opposed to a camera's glitch."""
    if len(run) < 3:
        return False
    first, last = run[0], run[-1]
    if after is None or stamps[last] - stamps[first] > to_ns(SILENCE_LIMIT_S):
        return True
    # A glitch ends with a jump back to the right time; after a rewind, time just runs on.
    log_went_back = logs[first - 1] - logs[first] > _REWIND_STEP_NS
    return log_went_back and stamps[after] - stamps[last] < _REWIND_STEP_NS


def admit_stamps(
    stamps: Sequence[int], logs: Sequence[int]
) -> tuple[list[int], Counter[str], bool]:
    """The indices of the usable stamps, the others by cause, and whether a rewind ended them."""
    as_array = np.array(stamps, np.int64)
    clock = _arrival_clock_ns(as_array, np.array(logs, np.int64)).tolist()
    steps = np.diff(as_array)
    period_ns = int(np.median(steps[steps > 0])) if (steps > 0).any() else 0
    guard, kept, run = StampGuard(), list[int](), list[int]()
    before_run: Counter[str] = Counter()
    for index, stamp in enumerate(stamps):
        last_ns = guard.last_ns or 0
        if 0 < stamp < last_ns:
            before_run = before_run if run else guard.rejected.copy()
            run.append(index)
        # Nor is a stamp in the future if it keeps the stream's rhythm.
        if guard.admit(stamp, max(clock[index], last_ns + period_ns)):
            if _is_rewind(stamps, logs, run, index):
                return kept, before_run, True
            kept.append(index)
            run = []
    if _is_rewind(stamps, logs, run, None):
        return kept, before_run, True
    return kept, guard.rejected, False


class _Collector:
    def __init__(self) -> None:
        self.stamps, self.logs, self.values = array("q"), array("q"), array("d")

    def add(self, message: Any, log_time_ns: int, values: Sequence[float]) -> None:
        self.stamps.append(stamp_ns(message.header.stamp))
        self.logs.append(log_time_ns)
        self.values.extend(values)

    def track(self, topic: str, names: tuple[str, ...]) -> Track:
        kept, refused, rewound = admit_stamps(self.stamps, self.logs)
        rows = np.array(kept, np.int64)
        values = np.array(self.values).reshape(len(self.stamps), -1)[rows]
        stamps, logs = (np.array(column, np.int64)[rows] for column in (self.stamps, self.logs))
        return Track(topic, stamps, logs, rows, names, values, refused, rewound)


def read_tracks(
    bag: Bag, streams: Streams, on_frame: Callable[[str, Any], None] | None = None
) -> Tracks:
    """Read the streams. `on_frame(camera, message)` may raise `TfpError` to leave a frame out."""
    cameras = {topic: name for name, topic in streams.cameras.items()}
    wanted, tracks = set(streams.joints), Tracks()
    # Several publishers may share one JointState topic, each with its own joints.
    groups: dict[str, dict[tuple[str, ...], _Collector]] = {topic: {} for topic in streams.topics}
    seen: dict[str, set[str]] = {topic: set() for topic in streams.topics}

    def leave_out(topic: str, cause: str, count: int = 1) -> None:
        before, first_cause = tracks.undecodable.get(topic, (0, cause))
        tracks.undecodable[topic] = before + count, first_cause

    for raw in bag.messages(streams.topics):
        try:
            message = bag.decode(raw)
            if raw.topic in cameras and on_frame:
                on_frame(cameras[raw.topic], message)
        except TfpError as error:
            leave_out(raw.topic, str(error).removeprefix(f"{bag.path}: {raw.topic}: "))
            continue
        names: tuple[str, ...] = ()
        if raw.topic in cameras:
            values = [float(zlib.crc32(message.data))]
        else:
            positions = named_positions(message)
            seen[raw.topic].update(positions)
            names = tuple(sorted(positions.keys() & wanted if wanted else positions))
            values = [positions[name] for name in names]
        if values:
            if names not in groups[raw.topic]:
                groups[raw.topic][names] = _Collector()
            groups[raw.topic][names].add(message, raw.log_time_ns, values)
        elif not message.name or not wanted or wanted & set(message.name):
            leave_out(raw.topic, "it has no finite position for each name.")

    def tracks_of(topic: str) -> list[Track]:
        found, covered = [], set[str]()
        for names, group in sorted(groups[topic].items(), key=lambda pair: -len(pair[0])):
            if covered & set(names):
                lacking = ", ".join(sorted(covered - set(names)))
                leave_out(topic, f"it has no finite position for {lacking}.", len(group.stamps))
            else:
                found.append(group.track(topic, names))
                covered.update(names)
        if not found and seen[topic]:
            leave_out(
                topic,
                f"it has none of the joints {', '.join(streams.joints)} (found: "
                f"{', '.join(sorted(seen[topic]))}). Check robot.joints in the task's config.",
                bag.topics[topic].count,
            )
        return found

    by_topic = {topic: tracks_of(topic) for topic in streams.topics}
    tracks.cameras = {name: by_topic[t][0] for name, t in streams.cameras.items() if by_topic[t]}
    tracks.states = [track for topic in streams.states for track in by_topic[topic]]
    tracks.actions = [track for topic in streams.actions for track in by_topic[topic]]
    return tracks
