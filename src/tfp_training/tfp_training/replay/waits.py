"""Where a demonstrator stood still and then moved, from the demonstrated actions alone."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage, signal

from tfp_core.sensing.stamps import to_ns
from tfp_training.data.episode import Episode

MIN_WAIT_S = 1.0
UNDER_WAY = 0.25  # this share of a move is past any tremor or bias, so it is where moves are timed

_PERIOD_S = 0.02
_WINDOW = round(MIN_WAIT_S / _PERIOD_S) + 1
_SMOOTHING = 21  # samples: cancels tremor above about 2 Hz
_MOVE = 75  # samples: how much of what follows a wait counts as its move
_STILL_SHARE = 0.1  # of a joint's spread in the training data
_TREMORS = 3.0
_MIN_MOVE = 3.0  # in tolerances
_STARTED = 0.02  # share of the move
_STAYS_S = 0.2

Floats = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Wait:
    """A standstill from `begin_ns` to `move_ns`, and the move that ends it."""

    begin_ns: int
    move_ns: int
    under_way_ns: int
    opening: bool  # the take starts with it
    pose: Floats  # (J,)
    direction: Floats  # (J,), scaled so that the whole move has a progress of 1

    def time_under_way_ns(self, times_ns: NDArray[np.int64], positions: ArrayLike) -> int | None:
        """When a plan, (H,) and (H, J), gets under way on this move, or None if it does not."""
        return _under_way_ns(times_ns, (np.asarray(positions) - self.pose) @ self.direction)


def _under_way_ns(times_ns: NDArray[np.int64], progress: Floats) -> int | None:
    for index in np.flatnonzero(progress >= UNDER_WAY):
        # A plan that is still arriving from that side is not leaving.
        stays = np.searchsorted(times_ns, times_ns[index] + to_ns(_STAYS_S), side="right")
        if progress[index:stays].min() < UNDER_WAY:
            continue
        if index == 0:
            return int(times_ns[0])
        share = (UNDER_WAY - progress[index - 1]) / (progress[index] - progress[index - 1])
        return int(times_ns[index - 1]) + round(share * int(times_ns[index] - times_ns[index - 1]))
    return None


def _tolerances(actions: Floats, scale: ArrayLike) -> Floats:
    """How far each joint may stray and still be waiting."""
    # A parabola follows deliberate motion but not tremor; the quietest quarter has nothing else.
    residual = actions - signal.savgol_filter(actions, _WINDOW, 2, axis=0)
    power = np.percentile(ndimage.uniform_filter1d(residual**2, _WINDOW, axis=0), 25, axis=0)
    return np.maximum(_STILL_SHARE * np.asarray(scale), _TREMORS * np.sqrt(power.clip(0)))


def _standstills(smooth: Floats) -> list[tuple[int, int]]:
    """First and last sample of each stretch whose every window stays within one tolerance."""
    windows = np.lib.stride_tricks.sliding_window_view(smooth, _WINDOW, axis=0)
    still = (np.ptp(windows, axis=2) <= 1).all(axis=1)
    edges = np.flatnonzero(np.diff(still, prepend=False, append=False)).reshape(-1, 2)
    return [(first, after + _WINDOW - 2) for first, after in edges.tolist()]


def find_waits(episode: Episode, scale: ArrayLike) -> list[Wait]:
    """Each standstill of `MIN_WAIT_S` or more that a move follows. `scale` is by joint."""
    first_ns = max(episode.stamps_ns[0], episode.action_stamps_ns[0])
    span_ns = min(episode.stamps_ns[-1], episode.action_stamps_ns[-1]) - first_ns
    times_ns = first_ns + np.arange(0, span_ns, to_ns(_PERIOD_S), dtype=np.int64)
    if len(times_ns) <= _WINDOW:
        return []
    actions = episode.actions_at(times_ns)[0].astype(np.float64)
    tolerances = _tolerances(actions, scale)
    smooth = ndimage.uniform_filter1d(actions, _SMOOTHING, axis=0, mode="nearest")

    waits = []
    for first, last in _standstills(smooth / tolerances):
        pose = np.median(actions[last - _WINDOW + 1 : last + 1], axis=0)
        away = (smooth[last : last + _MOVE] - pose) / tolerances
        move = away[np.linalg.norm(away, axis=1).argmax()]
        if np.abs(move).max() < _MIN_MOVE:
            continue
        direction = move / (move @ move) / tolerances
        around = slice(last - _WINDOW + 1, last + _MOVE + _SMOOTHING)
        progress = (actions[around] - pose) @ direction
        under_way_ns = _under_way_ns(times_ns[around], progress)
        if under_way_ns is None:
            continue
        resting = times_ns[around][(progress <= _STARTED) & (times_ns[around] < under_way_ns)]
        if len(resting):
            stamps = int(times_ns[first]), int(resting[-1]), under_way_ns
            waits.append(Wait(*stamps, first == 0, pose, direction))
    return waits


def timed_waits(waits: list[Wait], holds: int) -> list[Wait]:
    """The waits that the task times: the `holds` longest, or all where it does not say how many.

    An opening wait is usually the demonstrator getting ready, so it counts only if needed.
    """
    if not holds:
        return [wait for wait in waits if not wait.opening]
    return sorted(waits, key=lambda wait: (wait.opening, wait.begin_ns - wait.move_ns))[:holds]
