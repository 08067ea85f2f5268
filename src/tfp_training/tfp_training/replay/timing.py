"""How early or late the policy would start the move that ends a wait.

Plain replay cannot tell: the recorded arm moves on time, and even a policy with no sense of time
follows it. So the recording is cut while the arm still waits, and its last observation is repeated
with advancing stamps until the policy plans to leave.

A policy without memory cannot pass. Before the cut, any start is earlier than the tolerance allows.
After it, the repeats share one observation and one solver noise, so only memory can change a plan.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from tfp_core.runner import Query, Runner
from tfp_core.sensing.stamps import to_ns, to_s
from tfp_training.replay.playback import Step
from tfp_training.replay.waits import Wait

# A start that is planned this soon counts as made. The repeated arm never moves, so a policy that
# plans from where the arm is would otherwise always be about to leave.
_COMMITTED_NS = to_ns(0.2)
_MIN_PATIENCE_NS = to_ns(3.0)


@dataclass(frozen=True)
class Timing:
    """`error_s` is positive when late, and None if the policy never started the move."""

    wait: Wait
    timed: bool  # one of the task's holds, not a hesitation
    error_s: float | None
    on_time: bool


def _repeats(
    runner: Runner, last: Step, intervals_s: Iterator[float], until_ns: int
) -> Iterator[Query]:
    observation, episode = last.observe(), last.after
    while (stamp_ns := observation.stamp_ns + to_ns(next(intervals_s))) <= until_ns:
        observation = replace(observation, stamp_ns=stamp_ns)
        runner.restore(
            replace(episode, queries=last.after.queries - 1)
        )  # the count seeds the noise
        yield runner.query(observation)
        episode = runner.snapshot()


def measure_timing(
    runner: Runner, steps: Sequence[Step], wait: Wait, timed: bool, intervals_s: Iterator[float]
) -> Timing | None:
    """Time one wait of the take that `steps` played. None if it has no query before the cut."""
    tolerance_ns = to_ns(runner.config.hold_tolerance_s)
    cut_ns = wait.move_ns - tolerance_ns - _COMMITTED_NS
    waiting = [step for step in steps if wait.begin_ns <= step.query.stamp_ns < cut_ns]
    if not waiting:
        return None
    until_ns = wait.move_ns + max(2 * (wait.move_ns - wait.begin_ns), _MIN_PATIENCE_NS)
    recorded = (step.query for step in waiting)
    for query in itertools.chain(recorded, _repeats(runner, waiting[-1], intervals_s, until_ns)):
        under_way_ns = wait.time_under_way_ns(query.chunk.times_ns, query.chunk.positions)
        if under_way_ns is None:
            continue
        error_ns = under_way_ns - wait.under_way_ns
        if wait.move_ns + error_ns <= query.stamp_ns + _COMMITTED_NS:
            return Timing(wait, timed, to_s(error_ns), abs(error_ns) <= tolerance_ns)
    return Timing(wait, timed, None, False)
