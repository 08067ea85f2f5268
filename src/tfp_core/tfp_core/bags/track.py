"""One stream's messages whose stamps are usable, by the same rules as live."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from tfp_core.sensing.stamps import SILENCE_LIMIT_S, StampGuard, bag_clock_ns, to_ns

_FOLLOWERS, _FEWEST_FOLLOWERS = 50, 10
_REWIND_STEP_NS = to_ns(0.5)


@dataclass(frozen=True)
class Track:
    """The N messages of one stream whose stamps are usable, up to a rewind if there is one.

    Among commands, NaN stands for a joint that a message does not name.
    """

    topic: str
    stamps_ns: NDArray[np.int64]  # (N,), increasing
    log_times_ns: NDArray[np.int64]  # (N,)
    indices: NDArray[np.int64]  # (N,), among the stream's decodable messages
    names: tuple[str, ...]  # of the joints; empty for a camera
    values: NDArray[np.float64]  # (N, joints) positions, or (N, 1) checksums of the pictures
    refused: Counter[str]  # stamps, by cause
    rewound: bool
    stated_offset_s: float = 0.0  # the config's, which has been subtracted from the stamps
    named: bool = True  # if not, `names` are the numbers of an array's values
    by_arrival: bool = False  # commands without stamps

    def __len__(self) -> int:
        return len(self.stamps_ns)

    def likeness(self, topic: str) -> int:
        """How many words its topic shares with another, as those of one arm do."""
        own, other = (set(name.replace("_", "/").split("/")) for name in (self.topic, topic))
        return len(own & other)

    def renamed(self, names: Mapping[str, str]) -> Track:
        """With only the joints that are keys of `names`, called by its values."""
        kept = [index for index, name in enumerate(self.names) if name in names]
        called = tuple(names[self.names[index]] for index in kept)
        return replace(self, names=called, values=self.values[:, kept], named=True)

    @property
    def period_ns(self) -> int:
        """The typical time between messages; 0 for a single one."""
        return int(np.median(np.diff(self.stamps_ns))) if len(self) > 1 else 0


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
