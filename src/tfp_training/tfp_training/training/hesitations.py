"""Takes as they would have gone had the operator not hesitated.

A policy that imitates a hesitation learns to move in a moment. It is queried again before that
moment comes, and so may never move.
"""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import NDArray

from tfp_core.bags.holds import Motion, evenly_sampled, in_ranges
from tfp_core.config import TaskConfig
from tfp_core.sensing.stamps import to_ns
from tfp_training.data.episode import Episode
from tfp_training.training.waits import timed_pauses, waits_of

_SMOOTHING_S = 0.15  # evens out a hand's tremor
_USUAL_PERCENTILE = 90  # of the speeds outside the holds
_AROUND_A_HOLD_S = 0.3  # the way in and out is timed too
_LEAST_RATE = 1e-3  # keeps the frames of a standstill in order
_STRETCH = (0.75, 3.5)

_log = logging.getLogger(__name__)


def _timed(stamps_ns: NDArray[np.int64], holds_ns: Sequence[tuple[int, int]]) -> NDArray[np.bool_]:
    """Which intervals between the stamps touch a hold."""
    timed = np.zeros(len(stamps_ns) - 1, bool)
    margin_ns = to_ns(_AROUND_A_HOLD_S)
    for start_ns, end_ns in holds_ns:
        timed |= (stamps_ns[1:] > start_ns - margin_ns) & (stamps_ns[:-1] < end_ns + margin_ns)
    return timed


def _can_hurry(episode: Episode, holds_ns: Sequence[tuple[int, int]], config: TaskConfig) -> bool:
    """A hold that was not found would pass for a hesitation. Take-overs go by the true stamps."""
    return len(holds_ns) == len(config.holds_s) and episode.kind != "correction"


def _skipped_ns(
    motion: Motion, holds_ns: Sequence[tuple[int, int]], least_speed: float
) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """Even stamps, and the time saved by each. Holds and the last rest keep their length."""
    stamps_ns, path = evenly_sampled(motion)
    steps_ns = np.diff(stamps_ns)
    timed = _timed(stamps_ns, holds_ns)
    rates = np.ones(len(steps_ns))
    if not timed.all() and np.ptp(path, axis=0).any():
        sigma = to_ns(_SMOOTHING_S) / steps_ns[0]
        kernel = (1, 2 * int(3 * sigma) + 1)
        smooth = cv2.GaussianBlur(in_ranges(path), kernel, sigma, borderType=cv2.BORDER_REPLICATE)
        speeds = np.linalg.norm(np.diff(smooth, axis=0), axis=1)
        least = least_speed * np.percentile(speeds[~timed], _USUAL_PERCENTILE)
        kept = timed | (speeds >= least)
        kept[np.flatnonzero(kept)[-1] :] = True
        rates[~kept] = np.maximum(speeds[~kept] / least, _LEAST_RATE)
    return stamps_ns, np.concatenate([[0], np.cumsum((1 - rates) * steps_ns)])


def hurried(episode: Episode, config: TaskConfig) -> Episode:
    """The same frames and commands, with stamps that leave the hesitations out."""
    settings = config.training.hesitations
    holds_ns = timed_pauses(episode, config)
    if settings is None or not _can_hurry(episode, holds_ns, config):
        return episode
    motion = episode.action_stamps_ns, episode.actions.astype(np.float64)
    grid_ns, skipped_ns = _skipped_ns(motion, holds_ns, settings.least_speed)

    def earlier(stamps_ns: NDArray[np.int64], lag_s: float = 0.0) -> NDArray[np.int64]:
        since_ns = stamps_ns - to_ns(lag_s) - grid_ns[0]
        return stamps_ns - np.interp(since_ns, grid_ns - grid_ns[0], skipped_ns).astype(np.int64)

    gaps_ns = earlier(np.array(episode.unlabelled_ns, np.int64).reshape(-1, 2))
    return replace(
        episode,
        stamps_ns=earlier(episode.stamps_ns, config.training.action_lag_s),
        action_stamps_ns=earlier(episode.action_stamps_ns),
        unlabelled_ns=tuple(map(tuple, gaps_ns.tolist())),
    )


def stretches(
    episode: Episode, frames: NDArray[np.intp], config: TaskConfig, rng: np.random.Generator
) -> NDArray[np.float64]:
    """A factor for the interval before each frame, which is 1 in holds and random elsewhere.

    Hurried takes all reach their hold at about the same time, but a policy takes its own. So the
    memory must not learn to time the hold from the start of the take.
    """
    factors = np.ones(len(frames))
    holds_ns = waits_of(episode, config).holds_ns
    if _can_hurry(episode, holds_ns, config):
        untimed = ~_timed(episode.stamps_ns[frames], holds_ns)
        factors[1:][untimed] = np.exp(rng.uniform(*np.log(_STRETCH)))
    return factors


@dataclass(frozen=True)
class _Hurried(Sequence[Episode]):
    """Hurries each episode when it is asked for, as a data set opens them on demand."""

    episodes: Sequence[Episode]
    config: TaskConfig

    def __len__(self) -> int:
        return len(self.episodes)

    def __getitem__(self, index: int) -> Episode:  # type: ignore[override]
        return hurried(self.episodes[index], self.config)


def without_hesitations(episodes: Sequence[Episode], config: TaskConfig) -> Sequence[Episode]:
    """`episodes` as `training.hesitations` has them. The config must hold the arm's lag."""
    if config.training.hesitations is None:
        return episodes
    unclear = [
        episode.path
        for episode in episodes
        if episode.kind != "correction"
        and len(timed_pauses(episode, config)) != len(config.holds_s)
    ]
    if unclear:
        _log.warning(
            "%d takes, such as %s, do not pause for each hold, and so keep their hesitations.",
            len(unclear),
            unclear[0],
        )
    return _Hurried(episodes, config)
