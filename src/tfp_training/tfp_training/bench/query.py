"""One whole query: encoding, the memory update and every solver step."""

from __future__ import annotations

import itertools
from collections.abc import Callable

import numpy as np

from tfp_core.checkpoint import Checkpoint
from tfp_core.config.goals import draw_goal
from tfp_core.runner import Query, Runner
from tfp_core.runtimes import make_runtime
from tfp_core.sensing.observation import Observation
from tfp_core.sensing.stamps import to_ns
from tfp_training.bench.timing import Figures, medians_s, resident_mib
from tfp_training.data.episode import Episode
from tfp_training.training.histories import nominal_history

_LONG_EPISODE_QUERIES = 100_000


def endless_queries(runner: Runner, episode: Episode) -> Callable[[], Query]:
    """A function that makes the next query of an episode which repeats `episode` for ever."""
    runner.warm_up()
    runner.reset(goal=draw_goal(runner.info.goal_ranges, 0))
    frames = nominal_history(episode, runner.config).frames
    seen = itertools.cycle([episode.observation(frame) for frame in frames])
    stamps_ns = itertools.count(1, to_ns(runner.config.observation.query_period_s))

    def query() -> Query:
        observation = next(seen)
        return runner.query(Observation(next(stamps_ns), observation.images, observation.state))

    return query


def measure_query(checkpoint: Checkpoint, episode: Episode, device: str, threads: int) -> Figures:
    default, eager = (
        endless_queries(
            Runner(checkpoint, runtime=make_runtime(checkpoint, name, device, threads)), episode
        )
        for name in ("auto", "torch")
    )
    pairs = [(default(), eager()) for _ in nominal_history(episode, checkpoint.info.config).frames]
    difference = max(
        np.abs(np.append(a.chunk.positions - b.chunk.positions, a.state - b.state)).max()
        for a, b in pairs
    )
    default_s, eager_s = medians_s(default, eager, rounds=10, calls=20)
    return {
        "query_ms": 1e3 * default_s,
        "query_eager_ms": 1e3 * eager_s,
        "query_speedup": eager_s / default_s,
        "query_max_difference": float(difference),
    }


def measure_long_episode(
    checkpoint: Checkpoint, episode: Episode, device: str, threads: int
) -> Figures:
    """The cost of a query after 100,000, against that of one early in a second episode."""
    runtime = make_runtime(checkpoint, "auto", device, threads)
    old, young = (endless_queries(Runner(checkpoint, runtime=runtime), episode) for _ in range(2))
    for _ in range(10):
        old()
        young()
    early_mib = resident_mib()
    for _ in range(_LONG_EPISODE_QUERIES - 10):
        old()
    grown_mib = resident_mib() - early_mib
    late_s, early_s = medians_s(old, young, rounds=100)
    return {"late_query_time_ratio": late_s / early_s, "late_query_memory_growth_mib": grown_mib}
