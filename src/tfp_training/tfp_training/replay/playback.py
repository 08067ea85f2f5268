"""Which observations of a take the policy gets, and what it answers."""

from __future__ import annotations

import itertools
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tfp_core.config.goals import Goal
from tfp_core.runner import EpisodeState, Query, Runner
from tfp_core.sensing.intervals import pick_queries
from tfp_core.sensing.observation import Observation
from tfp_core.sensing.stamps import to_ns
from tfp_sim.schedules import intervals_s
from tfp_training.data.episode import Episode


@dataclass(frozen=True)
class Step:
    """One query, with all that is needed to branch off after it."""

    observe: Callable[[], Observation]  # a function, so that a long take's frames stay on disk
    joints: NDArray[np.floating]
    query: Query
    after: EpisodeState


@dataclass(frozen=True)
class Cadence:
    """When to query: by one of the paper's schedules, or else as the live node would."""

    period_s: float
    schedule: str | None = None
    seed: int = 0

    def intervals_s(self, episode: Episode) -> Iterator[float]:
        if self.schedule is None:
            return itertools.repeat(self.period_s)
        # By content, so that a take is re-timed the same way whichever others are replayed.
        take = zlib.crc32(episode.fingerprint.encode())
        return intervals_s(self.schedule, np.random.default_rng([self.seed, take]))

    def frames(self, episode: Episode) -> list[int]:
        """Indices of the frames to query. They keep their true stamps."""
        stamps_ns = episode.stamps_ns
        if self.schedule is None:
            return pick_queries(stamps_ns, self.period_s)
        picked = [0]
        for interval_s in self.intervals_s(episode):
            due_ns = stamps_ns[picked[-1]] + to_ns(interval_s)
            index = int(np.searchsorted(stamps_ns, due_ns))
            if index == len(stamps_ns):
                break
            earlier_is_nearer = due_ns - stamps_ns[index - 1] < stamps_ns[index] - due_ns
            picked.append(index - 1 if earlier_is_nearer and index - 1 > picked[-1] else index)
        return picked


def play(
    runner: Runner,
    instruction: str,
    observers: Iterable[Callable[[], Observation]],
    goal: Goal | None = None,
) -> list[Step]:
    """Query each observation in turn, from zero memory."""
    runner.reset(instruction, goal=goal)
    steps = []
    for observe in observers:
        observation = observe()
        query = runner.query(observation)
        steps.append(Step(observe, observation.state, query, runner.snapshot()))
    return steps
