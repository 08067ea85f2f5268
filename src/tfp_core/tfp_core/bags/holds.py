"""How long a take's timed holds lasted, from the best evidence that it has."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tfp_core.bags.annotations import MARKER, Annotations, edited_take
from tfp_core.bags.take import TakeEvent, TakeInfo
from tfp_core.sensing.stamps import to_ns, to_s

_STEP_NS = to_ns(0.02)
_MOST_STEPS = 50_000
_SHORTEST_PAUSE_NS = to_ns(0.3)
_STILL_BAND = 0.1  # of a joint's range in the take: wider than a hand's tremor and drift

Motion = tuple[NDArray[np.int64], NDArray[np.float64]]  # stamps (M,), positions (M, J)


@dataclass(frozen=True)
class Holds:
    """`exact` is False for estimates from motion, which miss the travel into and out of a hold."""

    durations_s: tuple[float, ...] = ()
    source: str = ""  # "annotations", "simulator", "markers" or "stillness"
    exact: bool = False

    def misses(self, targets_s: Sequence[float], tolerance_s: float) -> list[str]:
        """In words, each hold that is not what the task asks for."""
        if targets_s and self.exact and len(self.durations_s) != len(targets_s):
            return [f"it has {len(self.durations_s)} holds, but the task has {len(targets_s)}"]
        found = []
        for index, (took_s, target_s) in enumerate(zip(self.durations_s, targets_s, strict=False)):
            if self.exact:
                shortest_s, longest_s = target_s - tolerance_s, target_s + tolerance_s
            else:
                shortest_s, longest_s = (target_s - tolerance_s) / 2, target_s + 2 * tolerance_s
            if took_s < shortest_s or took_s > longest_s:  # neither, if the target is unknown
                found.append(
                    f"{hold_label(index, len(targets_s))} lasted {'' if self.exact else 'about '}"
                    f"{took_s:.2f} s, not {target_s:g} ± {tolerance_s:g} s"
                )
        return found


def hold_label(index: int, count: int) -> str:
    return "the hold" if count == 1 else f"hold {index + 1}"


def hold_spans(events: int, holds: int) -> list[tuple[int, int]]:
    """Which events start and end each hold: in pairs, or with one to spare, each to the next."""
    step = 1 if events == holds + 1 else 2
    return [(start, start + 1) for start in range(0, events - 1, step)]


def between_events(events: Sequence[TakeEvent], holds: int) -> tuple[float, ...]:
    stamps = sorted(event.stamp_ns for event in events)
    return tuple(to_s(stamps[end] - stamps[start]) for start, end in hold_spans(len(stamps), holds))


def _reach(path: NDArray[np.float32], band: float) -> NDArray[np.int64]:
    """For each sample, how many from it on stay within `band` of each other."""
    highs, lows = [path], [path]  # level k holds the extremes of each run of 2**k samples
    while 2 * (half := 2 ** (len(highs) - 1)) <= len(path):
        highs.append(np.maximum(highs[-1][:-half], highs[-1][half:]))
        lows.append(np.minimum(lows[-1][:-half], lows[-1][half:]))
    starts = np.arange(len(path))
    stops, high, low = starts.copy(), path.copy(), path.copy()
    for level in reversed(range(len(highs))):
        at = np.minimum(stops, len(highs[level]) - 1)
        higher, lower = np.maximum(high, highs[level][at]), np.minimum(low, lows[level][at])
        grows = (at == stops) & ((higher - lower).max(axis=1) <= band)
        stops[grows] += 2**level
        high[grows], low[grows] = higher[grows], lower[grows]
    return (stops - starts).astype(np.int64)


def evenly_sampled(motion: Motion) -> Motion:
    """The motion at the rate at which pauses are looked for."""
    stamps, positions = motion
    span_ns = int(stamps[-1] - stamps[0])
    grid = np.arange(0, span_ns + 1, max(_STEP_NS, span_ns // _MOST_STEPS))
    path = np.stack([np.interp(grid, stamps - stamps[0], joint) for joint in positions.T], axis=1)
    return stamps[0] + grid, path


def in_ranges(path: NDArray[np.float64]) -> NDArray[np.float64]:
    """Positions (M, J), of which some move, as shares of each joint's range."""
    ranges = np.ptp(path, axis=0)
    # So that a gripper in metres counts, but the jitter of a joint that never moves does not.
    shares: NDArray[np.float64] = path / np.maximum(ranges, ranges.max() / 2)
    return shares


def longest_pauses(
    motion: Motion, count: int, band: float = _STILL_BAND, at_ends: bool = False
) -> list[tuple[int, int]]:
    """First and last stamp, in order, of up to `count` pauses with motion before and after.

    With `at_ends`, those that begin or end the motion count too.
    """
    grid, path = evenly_sampled(motion)
    if not np.ptp(path, axis=0).any():
        return [(int(grid[0]), int(grid[-1]))] if at_ends else []
    starts, lengths = np.arange(len(path)), _reach(in_ranges(path).astype(np.float32), band)
    stops = starts + lengths
    free = at_ends | ((starts >= stops[0]) & (stops <= starts[stops == len(path)][0]))
    free &= grid[stops - 1] - grid >= _SHORTEST_PAUSE_NS
    pauses: list[tuple[int, int]] = []
    while free.any() and len(pauses) < count:
        best = int(np.where(free, lengths, 0).argmax())
        pauses.append((int(grid[best]), int(grid[stops[best] - 1])))
        free &= (stops <= best) | (starts >= stops[best])
    return sorted(pauses)


def measure_holds(
    take: TakeInfo | None, annotations: Annotations | None, motion: Motion | None, count: int
) -> Holds:
    """The `count` holds that the task has; with a `count` of 0, only those that are on record."""
    if annotations and len(annotations.events) > 1:
        return Holds(between_events(annotations.events, count), "annotations", exact=True)
    take = edited_take(take, annotations) if take else None
    if take and take.quantities_s and count in (0, len(take.quantities_s)):
        measured = tuple(value for value in take.quantities_s.values() if value is not None)
        return Holds(measured, "simulator", exact=True)
    markers = [event for event in take.events if event.name == MARKER] if take else []
    if len(markers) > 1 and (count == 0 or len(markers) in (count + 1, 2 * count)):
        return Holds(between_events(markers, count), "markers", exact=True)
    if motion is None or count == 0:
        return Holds()
    pauses = longest_pauses(motion, count)
    if len(pauses) < count:
        return Holds()
    if len(markers) == count:  # each started a countdown, which the next move ended
        starts = sorted(event.stamp_ns for event in markers)
        durations = tuple(to_s(end - start) for start, (_, end) in zip(starts, pauses, strict=True))
        if min(durations) > 0:
            return Holds(durations, "markers")
    return Holds(tuple(to_s(end - start) for start, end in pauses), "stillness")
