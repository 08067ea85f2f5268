"""Integer stamps, and the guard that keeps bad ones away from the memory."""

from __future__ import annotations

import struct
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

NS_PER_S = 1_000_000_000
FUTURE_TOLERANCE_NS = 100_000_000
SILENCE_LIMIT_S = 2.0
_NEIGHBOURS = 50


def to_ns(seconds: float) -> int:
    """A duration in whole nanoseconds."""
    return round(seconds * NS_PER_S)


def to_s(duration_ns: int) -> float:
    """A difference of stamps in seconds. Never pass a stamp itself: a float cannot hold one."""
    return duration_ns / NS_PER_S


def stamp_ns(stamp: Any) -> int:
    """A `builtin_interfaces` Time or Duration, from rclpy or from a bag, in nanoseconds."""
    return int(stamp.sec) * NS_PER_S + int(stamp.nanosec)


def cdr_stamp_ns(data: bytes | memoryview) -> int:
    """The stamp of a serialised ROS 2 message that starts with a header; 0 if it is cut short."""
    if len(data) < 12:
        return 0
    sec, nanosec = struct.unpack_from("<iI" if data[1] & 1 else ">iI", data, 4)
    return int(sec * NS_PER_S + nanosec)


def capture_ns(stamp_ns: int, stamp_offset_s: float) -> int:
    """When a message was captured, given its stream's `stamp_offset_s`. No stamp stays none."""
    return stamp_ns - to_ns(stamp_offset_s) if stamp_ns > 0 else stamp_ns


class StampGuard:
    """Admits one stream's stamps only while they advance, and counts the rest by cause.

    A refused stamp leaves no trace, so it cannot block the good ones that follow it.
    """

    def __init__(self) -> None:
        self.last_ns: int | None = None
        self.rejected: Counter[str] = Counter()

    def admit(self, stamp_ns: int, now_ns: int | None = None) -> bool:
        """Judge a stamp. `now_ns` is the clock at its arrival, or None where there is no clock."""
        if stamp_ns <= 0:
            cause = "zero"
        elif now_ns is not None and stamp_ns > now_ns + FUTURE_TOLERANCE_NS:
            cause = "future"
        elif self.last_ns is not None and stamp_ns <= self.last_ns:
            cause = "repeated" if stamp_ns == self.last_ns else "backward"
        else:
            self.last_ns = stamp_ns
            return True
        self.rejected[cause] += 1
        return False


def bag_clock_ns(stamps_ns: Sequence[int], log_times_ns: Sequence[int]) -> NDArray[np.int64]:
    """Estimate, for each message of one topic in a bag, what the clock read when it arrived.

    Log times may be on another clock than the stamps (a bag that was recorded again, or simulated
    stamps with wall-clock logs), so the offset between the two is the median over each message's
    neighbours. Pass the result to `StampGuard.admit`.
    """
    stamps = np.asarray(stamps_ns, np.int64)
    logs = np.asarray(log_times_ns, np.int64)
    clock = logs.copy()
    stamped = np.flatnonzero(stamps > 0)
    if len(stamped):
        offsets = stamps[stamped] - logs[stamped]
        padded = np.pad(offsets, _NEIGHBOURS, mode="reflect" if len(offsets) > 1 else "edge")
        windows = np.lib.stride_tricks.sliding_window_view(padded, 2 * _NEIGHBOURS + 1)
        clock[stamped] += np.partition(windows, _NEIGHBOURS, axis=1)[:, _NEIGHBOURS]
    return clock
