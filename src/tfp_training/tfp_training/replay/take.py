"""Replaying one take."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from tfp_core.bags.annotations import current_outcome, read_annotations
from tfp_core.config import TaskConfig
from tfp_core.errors import TfpError
from tfp_core.runner import Query, Runner
from tfp_training.data.episode import Episode
from tfp_training.data.loading import observations_at
from tfp_training.replay.accuracy import ActionError, action_errors
from tfp_training.replay.playback import Cadence, Step, play
from tfp_training.replay.recorded import Agreement, compare, read_live_queries
from tfp_training.replay.timing import Timing, measure_timing
from tfp_training.replay.waits import find_waits, timed_waits


@dataclass(frozen=True)
class TakeReplay:
    """What a checkpoint made of one take."""

    episode: Episode
    trained_on: bool
    queries: list[Query]
    errors: dict[str, ActionError]  # the policy's, as "action", and each baseline's
    timings: list[Timing]
    agreement: Agreement | None = None
    outcome: str = "unknown"  # of the take, as last judged


def require_same_inputs(task: TaskConfig, trained: TaskConfig) -> None:
    """`task` may name other topics and crops than the checkpoint's, but must feed it the same."""

    def inputs(config: TaskConfig) -> str:
        cameras = sorted(f"{c.name} {c.size[0]}x{c.size[1]}" for c in config.cameras)
        return f"cameras {', '.join(cameras)} and joints {', '.join(config.robot.joints)}"

    if task.goals.keys() != trained.goals.keys():
        raise TfpError(
            f"Task '{task.name}' has the goals {list(task.goals)}, but the checkpoint takes "
            f"{list(trained.goals)}. Declare the same in its `goals`."
        )
    if inputs(task) != inputs(trained):
        raise TfpError(
            f"Task '{task.name}' has {inputs(task)}, but the checkpoint takes {inputs(trained)}. "
            "Change only topics, crops and the action source."
        )


def replay_take(runner: Runner, episode: Episode, cadence: Cadence) -> TakeReplay:
    """Replay the frames that `cadence` picks."""
    observers = (partial(episode.observation, index) for index in cadence.frames(episode))
    steps = play(runner, episode.instruction, observers, episode.goal)
    return _judge(runner, episode, steps, cadence)


def replay_rollout(runner: Runner, episode: Episode, task: TaskConfig) -> TakeReplay:
    """Replay exactly the messages that the live policy used, and compare with its memory."""
    live = read_live_queries(episode.path, runner.config.model.memory.state_width)
    observations = observations_at(episode.path, task, [query.stamps_ns for query in live])
    observers = (partial(observations.__getitem__, index) for index in range(len(live)))
    steps = play(runner, episode.instruction, observers, episode.goal)
    cadence = Cadence(task.observation.query_period_s)
    return _judge(runner, episode, steps, cadence, compare(live, [step.query for step in steps]))


def _judge(
    runner: Runner,
    episode: Episode,
    steps: Sequence[Step],
    cadence: Cadence,
    agreement: Agreement | None = None,
) -> TakeReplay:
    lag_s = runner.config.training.action_lag_s
    errors = action_errors(episode, steps, lag_s)
    episode = episode.lagged(lag_s)
    statistics = runner.info.statistics
    # Relative actions are scaled by the size of a step, not by how far a joint ranges.
    relative = runner.config.model.relative_actions
    waits = find_waits(episode, statistics.state_scale if relative else statistics.action_scale)
    if episode.kind != "demonstration":  # a policy's waits say nothing of when a move is due
        waits = []
    timed = timed_waits(waits, len(runner.config.holds_s))
    timings = (
        measure_timing(runner, steps, wait, wait in timed, cadence.intervals_s(episode))
        for wait in waits
    )
    recorded = episode.take.outcome if episode.take else "unknown"
    return TakeReplay(
        episode,
        episode.fingerprint in runner.info.trained_on,
        [step.query for step in steps],
        errors,
        [timing for timing in timings if timing is not None],
        agreement,
        current_outcome(recorded, read_annotations(episode.path)),
    )
