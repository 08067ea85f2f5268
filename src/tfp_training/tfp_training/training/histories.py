"""Which frames of which episodes each step sees. Everything here is a function of the seed."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from tfp_core.config import TaskConfig
from tfp_core.sensing.intervals import FIRST_INTERVAL_S, next_due_ns, pick_queries
from tfp_core.sensing.stamps import NS_PER_S, to_ns
from tfp_training.data.episode import Episode
from tfp_training.training.hesitations import stretches
from tfp_training.training.waits import thinned, waits_of

# With cadence augmentation, this share of histories still runs at the query period.
_NOMINAL_SHARE = 0.2


class Purpose(IntEnum):
    """Keeps the random streams of one seed apart."""

    SPLIT = 1
    ORDER = 2
    HISTORY = 3
    BATCH = 4
    VALIDATION = 5


@dataclass(frozen=True)
class History:
    """Frames of one episode, in order, with the measured interval before each."""

    episode: Episode
    frames: NDArray[np.intp]
    dt_s: NDArray[np.float64]

    @classmethod
    def of(cls, episode: Episode, frames: Sequence[int]) -> History:
        indices = np.array(frames)
        stamps_ns = episode.stamps_ns[indices]
        intervals_s = np.full(len(indices), FIRST_INTERVAL_S)
        intervals_s[1:] = (stamps_ns[1:] - stamps_ns[:-1]) / NS_PER_S
        if intervals_s.min() <= 0:
            raise ValueError(f"{episode.path}: a history's frames must be in the order of time")
        return cls(episode, indices, intervals_s)

    def __len__(self) -> int:
        return len(self.frames)

    @property
    def supervised(self) -> NDArray[np.intp]:
        """The steps that may carry a loss: all, or in a correction those of the operator."""
        if self.episode.kind != "correction":
            return np.arange(len(self))
        stamps_ns = self.episode.stamps_ns[self.frames]
        return np.flatnonzero(self.episode.in_same_takeover(stamps_ns, stamps_ns))

    def part(self, start: int, length: int | None) -> History:
        span = slice(start, None if length is None else start + length)
        return History(self.episode, self.frames[span], self.dt_s[span])


def nominal_history(episode: Episode, config: TaskConfig, first: int = 0) -> History:
    """The queries that the live node would make, from frame `first` on."""
    picked = pick_queries(episode.stamps_ns[first:].tolist(), config.observation.query_period_s)
    return History.of(episode, [first + index for index in picked])


def draw_history(episode: Episode, config: TaskConfig, rng: np.random.Generator) -> History:
    """A history from the episode's start, at a random phase and, if configured, cadence."""
    history = _at_random_cadence(episode, config, rng)
    if (openings := config.training.openings) is not None and rng.random() < openings.share:
        since_ns = episode.stamps_ns[history.frames] - episode.stamps_ns[history.frames[0]]
        opening = history.part(0, int(np.sum(since_ns <= to_ns(openings.length_s))))
        history = opening if len(opening.supervised) else history  # a correction may come later
    if (waits := config.training.waits) is not None:
        frames = thinned(history.frames, waits_of(episode, config), waits.steps, rng)
        history = History.of(episode, frames.tolist())
    if config.training.hesitations is not None:
        factors = stretches(episode, history.frames, config, rng)
        history = replace(history, dt_s=history.dt_s * factors)
    return history


def _at_random_cadence(episode: Episode, config: TaskConfig, rng: np.random.Generator) -> History:
    # Plain integers are several times faster here, and the training step waits for the GIL.
    stamps = episode.stamps_ns.tolist()
    second_query_ns = next_due_ns(stamps[0], config.observation.query_period_s)
    frames = [int(rng.integers(bisect_left(stamps, second_query_ns)))]
    cadence_s = config.training.cadence_s
    if cadence_s is None or rng.random() < _NOMINAL_SHARE:
        return nominal_history(episode, config, frames[0])
    # A sub-range per history gives steady fast, steady slow and erratic cameras alike.
    shortest_s, longest_s = sorted(rng.uniform(*cadence_s, size=2).tolist())
    frame, spread_s, draw = frames[0], longest_s - shortest_s, rng.random
    while (wanted_ns := stamps[frame] + to_ns(shortest_s + spread_s * draw())) <= stamps[-1]:
        after = bisect_left(stamps, wanted_ns)
        nearest = after - (wanted_ns - stamps[after - 1] < stamps[after] - wanted_ns)
        frame = nearest if nearest > frame else frame + 1
        frames.append(frame)
    return History.of(episode, frames)


class Lanes:
    """The global batch: each lane walks through one history after another, a segment per step.

    Every process advances all lanes and computes only its own, so any number of processes see the
    same batches. `repeats` says how often each episode comes in an epoch, if not once.
    """

    def __init__(
        self, episodes: Sequence[Episode], config: TaskConfig, repeats: Sequence[int] = ()
    ) -> None:
        self._episodes = episodes
        self._epoch = np.repeat(np.arange(len(episodes)), repeats or 1)
        self._order = -1, self._epoch  # the latest epoch's number, and its episodes
        self._config = config
        self._count = config.training.episodes_per_step
        # Per lane: how many histories it has finished, and how far it is into the next.
        self.progress = [(0, 0)] * self._count
        self._walked: dict[int, tuple[int, History]] = {}  # by lane, its draw and that history

    def _history(self, draw: int) -> History:
        seed = self._config.training.seed
        epoch, place = divmod(draw, len(self._epoch))
        if self._order[0] != epoch:
            shuffler = np.random.default_rng([seed, Purpose.ORDER, epoch])
            self._order = epoch, shuffler.permutation(self._epoch)
        order = self._order[1]
        rng = np.random.default_rng([seed, Purpose.HISTORY, draw])
        return draw_history(self._episodes[int(order[place])], self._config, rng)

    def advance(self) -> list[tuple[History, bool]]:
        """Each lane's next segment, and whether it begins an episode (so memory starts at zero)."""
        segments = []
        for lane, (finished, start) in enumerate(self.progress):
            draw = finished * self._count + lane
            if lane not in self._walked or self._walked[lane][0] != draw:
                self._walked[lane] = draw, self._history(draw)
            history = self._walked[lane][1]
            segment = history.part(start, self._config.training.segment_length)
            segments.append((segment, start == 0))
            end = start + len(segment)
            self.progress[lane] = (finished, end) if end < len(history) else (finished + 1, 0)
        return segments
