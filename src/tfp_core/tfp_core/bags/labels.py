"""What a policy learns from a take: its commands as labels, and what is wrong with them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from tfp_core.bags import coverage, following, pairing
from tfp_core.bags.agreement import LabelProblem, label_problems
from tfp_core.bags.holds import Motion
from tfp_core.bags.take import Takeover
from tfp_core.bags.tracks import Track, Tracks
from tfp_core.errors import TfpError
from tfp_core.sensing.stamps import to_ns


@dataclass(frozen=True)
class Labels:
    """M samples of J joints. In `unlabelled_ns` the arm moved without recorded commands."""

    stamps_ns: NDArray[np.int64]  # (M,), increasing
    positions: NDArray[np.float64]  # (M, J)
    unlabelled_ns: tuple[tuple[int, int], ...] = ()
    problems: tuple[LabelProblem, ...] = ()  # each text starts with its topics


def _state_samples(states: Sequence[Track], joints: Sequence[str]) -> Motion:
    """Stamps (N,) and positions (N, J), at the rate of the fastest publisher."""
    stamps_ns = max(states, key=len).stamps_ns
    values = np.hstack([following.resample(stamps_ns, t.stamps_ns, t.values) for t in states])
    return stamps_ns, values[:, pairing.joint_columns(joints, states)]


def _with_topics(problem: LabelProblem, tracks: Sequence[Track]) -> LabelProblem:
    sources = [track for track in tracks if set(track.names) & set(problem.joints)] or tracks
    topics = ", ".join(dict.fromkeys(track.topic for track in sources))
    return replace(problem, text=f"{topics}: {problem.text}")


def _unlabelled(
    spans: Sequence[coverage.Uncommanded], stamps_ns: NDArray[np.int64]
) -> tuple[tuple[int, int], ...]:
    first_ns, last_ns = int(stamps_ns[0]), int(stamps_ns[-1])
    found = {
        (
            first_ns - 1 if span.where == "start" else span.first_ns,
            last_ns + 1 if span.where == "end" else span.last_ns,
        )
        for span in spans
        if not span.alone and span.first_ns < last_ns and span.last_ns > first_ns
    }
    return tuple(sorted(found))


def _fill_from_states(
    labels: Motion, spans: Sequence[coverage.Uncommanded], states: Motion, commands: Motion
) -> None:
    """Label a joint that alone lacks commands by where it went, as far ahead as the others lead."""
    stamps_ns, positions = labels
    grid_ns = following.time_grid(states[0])
    went, told = following.resample(grid_ns, *states), coverage.commands_on(grid_ns, *commands)
    _, lag_s = following.find_lag(grid_ns, went, told)
    later = following.resample(stamps_ns + to_ns(lag_s), *states)
    for span in spans:
        rows = (stamps_ns >= span.first_ns) & (stamps_ns <= span.last_ns)
        positions[rows, span.joint] = later[rows, span.joint]


def _during(motion: Motion, takeover: Takeover) -> Motion:
    rows = slice(*np.searchsorted(motion[0], takeover.span_ns))
    return motion[0][rows], motion[1][rows]


def _problems(
    states: Motion, commands: Motion, joints: Sequence[str], takeovers: Sequence[Takeover]
) -> list[LabelProblem]:
    """In a correction, only those that the operator's parts show too.

    A policy may have pushed against the table, and its commands are no labels. The parts alone may
    be too short to judge by.
    """
    found = label_problems(*states, *commands, joints)
    if not (found and takeovers):
        return found
    kinds = {
        problem.kind
        for takeover in takeovers
        for problem in label_problems(
            *_during(states, takeover), *_during(commands, takeover), joints
        )
    }
    return [problem for problem in found if problem.in_states or problem.kind in kinds]


def read_labels(
    tracks: Tracks,
    joints: Sequence[str],
    are_positions: bool = True,
    takeovers: Sequence[Takeover] = (),
) -> Labels:
    """The commands, or without any, where the joints went. `tracks` must be usable."""
    stamps_ns, positions = pairing.action_samples(tracks, joints)
    if not are_positions:
        return Labels(stamps_ns, positions)
    states = _state_samples(tracks.states, joints)
    commands = pairing.command_samples(tracks.actions, joints)
    spans = coverage.uncommanded(*states, *commands) if tracks.actions else []
    moved = {joints[span.joint] for span in spans}
    commanded = {name for track in tracks.actions for name in track.names}
    topics = ", ".join(track.topic for track in tracks.actions)
    if lacking := [name for name in joints if name in moved - commanded]:
        raise TfpError(
            f"{topics}: no finite position for joint {', '.join(lacking)}, although it moves "
            f"(found: {', '.join(sorted(commanded))}). Add the topic that commands it to "
            "robot.action_topics, or set robot.action_source=future_states."
        )
    if alone := [span for span in spans if span.alone]:
        _fill_from_states((stamps_ns, positions), alone, states, commands)
    problems = [
        _with_topics(problem, tracks.states if problem.in_states else tracks.actions)
        for problem in _problems(states, commands, joints, takeovers)
    ]
    if tracks.actions and (resting := tuple(name for name in joints if name not in commanded)):
        text = f"{topics}: never commands {', '.join(resting)}, so the label is where that rests"
        problems.append(LabelProblem("coverage", resting, text))
    return Labels(stamps_ns, positions, _unlabelled(spans, stamps_ns), tuple(problems))
