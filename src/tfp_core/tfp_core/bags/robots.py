"""The robot in a bag that has no config: its joints, and which topics report and command them."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from tfp_core.bags import following
from tfp_core.bags.coverage import commands_on
from tfp_core.bags.tracks import Track, Tracks
from tfp_core.bags.travel import reach
from tfp_core.sensing.joints import names_on

_SIDE = re.compile(r"(^|[/_])(left|right)($|[/_])")
_CLOSE = 0.15  # of the reach
_FITS = 0.6


@dataclass
class Robot:
    """`tracks` has only the chosen states and commands, with the names in `joints`."""

    tracks: Tracks
    joints: list[str] = field(default_factory=list)
    listed: dict[str, list[str]] = field(default_factory=dict)  # for `robot.commands.joints`
    notes: list[str] = field(default_factory=list)  # what was left out or assumed, and why


def _side_by_side(
    states: Sequence[Track], other: Track, delay: bool = False
) -> tuple[NDArray[np.float64], NDArray[np.float64], float]:
    """The states and `other` on one grid, and by how many seconds `delay` moved the latter."""
    grid_ns = following.time_grid(max(states, key=len).stamps_ns)
    went = np.hstack([following.resample(grid_ns, t.stamps_ns, t.values) for t in states])
    told, lag_s = commands_on(grid_ns, other.stamps_ns, other.values), 0.0
    if delay and len(grid_ns) > 1:
        steps, lag_s = following.find_lag(grid_ns, went, told)
        told = following.delayed(told, steps)
    return went, told, lag_s


def _distances(went: NDArray[np.float64], told: NDArray[np.float64]) -> NDArray[np.float64]:
    """By column, the mean distance as a share of the reach. Far, where nothing is told."""
    given = np.isfinite(told)
    sums = np.where(given, np.abs(went - told), 0).sum(axis=0)
    return np.where(given.any(axis=0), sums / np.maximum(given.sum(axis=0), 1) / reach(went), 1)


def _lead_s(state: Track, other: Track) -> float | None:
    """How far `other` moves ahead of `state` in the joints that they share. None if it differs."""
    shared = set(state.names) & set(other.names)
    state, other = (t.renamed({name: name for name in shared}) for t in (state, other))
    went, told, lag_s = _side_by_side([state], other, delay=True)  # both in alphabetical order
    return lag_s if _distances(went, told).max() < _CLOSE else None


def _place(topic: str, rivals: Sequence[str]) -> str:
    """A word of the topic that none of the rivals has, or nothing."""
    words = [w for part in topic.split("/") for w in (*part.split("_"), part) if w.isidentifier()]
    unique = [w for w in words if not any("x" in names_on(r, (f"{w}/x",)) for r in rivals)]
    return next((word for word in unique if _SIDE.search(word)), unique[0] if unique else "")


def _sort_states(robot: Robot, states: Sequence[Track]) -> tuple[list[Track], list[Track]]:
    """The robot's own states, and those of leader arms. Copies are left out."""
    own, leaders = list[Track](), list[Track]()
    for track in sorted(states, key=lambda t: (-len(t.names), t.topic.count("/"), t.topic)):
        for index, known in enumerate(own):
            are_two_sides = all(_SIDE.search(t.topic) for t in (known, track)) and (
                ("left" in known.topic) != ("left" in track.topic)
            )
            if are_two_sides or not set(known.names) & set(track.names):
                continue
            if (lead_s := _lead_s(known, track)) is None:
                continue  # another arm of the same kind
            if lead_s < 0 and len(track.names) == len(known.names):
                own[index], known, track = track, track, known
            if lead_s and np.isin(known.values, track.values).mean() < 0.9:
                leaders.append(track)
                text = (
                    f"moves {abs(lead_s):.2f} s ahead of {known.topic}, so it is taken as commands"
                )
            else:
                text = f"is left out, as {known.topic} has the same positions"
            robot.notes.append(f"{track.topic}: {text}. Check which of the two is the robot")
            break
        else:
            own.append(track)
    return own, leaders


def _name_states(robot: Robot, states: Sequence[Track]) -> None:
    """Where two arms use the same names, a word of each one's topic goes in front."""
    for track in states:
        rivals = [t.topic for t in states if t is not track and set(t.names) & set(track.names)]
        place = _place(track.topic, rivals) if rivals else ""
        names = {name: f"{place}/{name}" if place else name for name in track.names}
        if set(names.values()) & set(robot.joints):
            robot.notes.append(f"{track.topic}: is left out, as another topic has its joints")
            continue
        if place:
            robot.notes.append(
                f"{track.topic}: has the joint names of {rivals[0]} but moves on its own, so it is "
                f"taken as another arm, '{place}/...'. If it is a leader arm, it belongs in "
                "robot.action_topics"
            )
        robot.tracks.states.append(track.renamed(names))
        robot.joints += names.values()


def _match(states: Sequence[Track], commands: Track) -> list[str] | None:
    """For each value of the commands, the joint that follows it. None unless each has one."""
    from scipy.optimize import linear_sum_assignment  # slow to import

    joints = [name for track in states for name in track.names]
    if len(joints) < len(commands.names):
        return None
    went, told, _ = _side_by_side(states, commands)
    columns = [np.broadcast_to(column[:, None], went.shape) for column in told.T]
    distances = np.array([_distances(went, column) for column in columns])
    fits = np.array([following.fits(went, column) for column in columns])
    alike = np.array([track.likeness(commands.topic) for track in states])
    ties = -1e-6 * np.repeat(alike, [len(track.names) for track in states])
    costs = np.where(distances < _CLOSE, distances + 0.1 * (1 - fits), 2 - fits) + ties
    rows, chosen = linear_sum_assignment(costs)
    follows = (distances < _CLOSE) | (fits > _FITS)
    return [joints[column] for column in chosen] if follows[rows, chosen].all() else None


def _add_commands(robot: Robot, track: Track) -> None:
    commanded = {name for known in robot.tracks.actions for name in known.names}
    free = {name: name for name in robot.joints if name not in commanded}
    names: Mapping[str, str] = names_on(track.topic, tuple(robot.joints)) if track.named else {}
    own = track.renamed(names)
    if own.names and commanded & set(own.names):
        robot.notes.append(f"{track.topic}: is left out, as another topic commands its joints")
        return
    if not own.names:
        states = [left for state in robot.tracks.states if (left := state.renamed(free)).names]
        if (matched := _match(states, track) if states else None) is None:
            robot.notes.append(
                f"{track.topic}: is left out, as no free joint follows it. If it commands some, "
                "list it in robot.action_topics and them in robot.commands.joints"
            )
            return
        own = track.renamed(dict(zip(track.names, matched, strict=True)))
        robot.listed[track.topic] = matched
        robot.notes.append(
            f"{track.topic}: does not name the robot's joints, so it is matched by its motion to "
            + ", ".join(matched)
        )
    robot.tracks.actions.append(own)


def guess_robot(tracks: Tracks) -> Robot:
    """From tracks that were read without a list of joints."""
    robot = Robot(Tracks(tracks.cameras))
    states, leaders = _sort_states(robot, [track for track in tracks.states if len(track)])
    _name_states(robot, states)
    if not robot.joints:
        return robot
    commands = [track for track in (*tracks.actions, *leaders) if len(track)]
    for track in sorted(commands, key=lambda t: (not t.named, -len(t.names))):
        _add_commands(robot, track)
    commanded = {name for track in robot.tracks.actions for name in track.names}
    if commanded and (idle := [name for name in robot.joints if name not in commanded]):
        robot.notes.append(
            f"{', '.join(idle)}: left out, as no topic commands that. To learn every joint from "
            "where it went, list all and set robot.action_source=future_states"
        )
        robot.joints = [name for name in robot.joints if name in commanded]
        kept = (t.renamed({name: name for name in robot.joints}) for t in robot.tracks.states)
        robot.tracks.states = [track for track in kept if track.names]
    return robot
