"""Which of a data set's features are the joints' positions, and which their commands."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tfp_core.errors import TfpError
from tfp_training.lerobot.source import Source, SourceEpisode

_STATE_KEYS = ("observation.state", "state")
_ACTION_KEYS = ("action", "actions")
_PART = re.compile(r"(observation[./])?(states?|actions?)[./_]")
_NOT_JOINT_POSITIONS = re.compile(
    r"vel|speed|accel|effort|torque|force|wrench|current|delta|cartesian|pose|quat|"
    r"orientation|(?<![a-z])(ee|eef|tcp|end)(?![a-z])"
)
_FOLLOWING_ERROR = 0.2  # of a joint's travel


@dataclass(frozen=True)
class Vector:
    """Features side by side, as one message's joints."""

    keys: tuple[str, ...]
    names: tuple[str, ...]
    is_named: bool  # by the data set

    def __str__(self) -> str:
        return " + ".join(f"'{key}'" for key in self.keys)

    def values(self, episode: SourceEpisode) -> NDArray[np.float64]:
        """(frames, joints)"""
        values = np.hstack([episode.column(key) for key in self.keys])
        if values.shape[1] != len(self.names):
            raise TfpError(
                f"{episode.path}: has {values.shape[1]} values in {self}, where the first episode "
                f"has {len(self.names)}."
            )
        return values


@dataclass
class Joints:
    state: Vector
    commands: Vector | None = None
    other_actions: Vector | None = None  # such as end-effector deltas
    notes: list[str] = field(default_factory=list)

    @property
    def policy_joints(self) -> list[str]:
        """Those that have both a position and a label."""
        return [name for name in (self.commands or self.state).names if name in self.state.names]


def _flatten(names: Any) -> list[str]:
    """Names come as a list, a list of lists, lists by group, or a mapping to positions."""
    if isinstance(names, list):
        return [name for part in names for name in _flatten(part)]
    if not isinstance(names, dict):
        return [] if names is None else [str(names)]
    if all(isinstance(position, int) for position in names.values()):
        return sorted(names, key=names.__getitem__)
    if not all(isinstance(group, list) for group in names.values()):
        return list(names)
    return _joined({group: _flatten(part) for group, part in names.items()})


def _joined(groups: dict[str, list[str]]) -> list[str]:
    """All the names, each after its group's if two groups, such as two arms, share any."""
    names = [name for group in groups.values() for name in group]
    if len(set(names)) == len(names):
        return names
    return [f"{prefix}_{name}" for prefix, group in groups.items() for name in group]


def _vector(source: Source, episode: SourceEpisode, keys: Sequence[str], word: str) -> Vector:
    groups, is_named = {}, True
    for key in keys:
        count = episode.column(key).shape[1]
        part = _PART.sub("", key, count=1).removeprefix("observation.")
        names = _flatten(source.features[key].get("names"))
        if not len(set(names)) == len(names) == count:
            if len(keys) == 1:
                names = [f"{word}{number + 1}" for number in range(count)]
                is_named = False
            else:
                names = [part] if count == 1 else [f"{part}_{n + 1}" for n in range(count)]
        groups[part if part not in groups else key] = names
    return Vector(tuple(keys), tuple(_joined(groups)), is_named)


def _numeric(source: Source) -> list[str]:
    kinds = {key: str(feature["dtype"]) for key, feature in source.features.items()}
    return [key for key, kind in kinds.items() if re.match("float|double|u?int|bool", kind)]


def _keys(source: Source, chosen: str | None, usual: tuple[str, ...], word: str) -> list[str]:
    """The features that the user chose, or the usual one, or the parts that it was split into."""
    if chosen is not None:
        keys = [chosen] if chosen in source.features else map(str.strip, chosen.split(","))
        return [key for key in dict.fromkeys(keys) if source.pick(key, ())]
    if whole := source.pick(None, usual):
        return [whole]
    parts = [k for k in _numeric(source) if (found := _PART.match(k)) and word in found[2]]
    return [key for key in parts if not _NOT_JOINT_POSITIONS.search(key.lower())]


def _completed(source: Source, episode: SourceEpisode, state: Vector, actions: Vector) -> Vector:
    """With any further feature, such as a gripper's, that holds joints which the actions name."""
    for key in _numeric(source):
        candidate = key.startswith("observation") and not _NOT_JOINT_POSITIONS.search(key.lower())
        if candidate and key not in state.keys and key in episode.table.column_names:
            longer = _vector(source, episode, [*state.keys, key], "joint")
            if set(state.names) < set(longer.names) <= set(actions.names):
                state = longer
    return state


def _follows(states: NDArray[np.float64], actions: NDArray[np.float64]) -> bool:
    """Whether every joint that moves stays near the action in its column."""
    travel = np.ptp(states, axis=0)
    moves = travel > 0.05 * travel.max()
    near = np.median(np.abs(actions - states), axis=0) < _FOLLOWING_ERROR * travel
    return bool(moves.any() and near[moves].all())


def _place_actions(joints: Joints, actions: Vector, episode: SourceEpisode, chosen: bool) -> None:
    state = joints.state
    own, commanded = set(state.names), set(actions.names)
    if actions.is_named and (commanded <= own or own <= commanded):
        joints.commands = actions
        for lacking, names, others in (
            ("command", state.names, commanded),
            ("measured position", actions.names, own),
        ):
            if alone := [name for name in names if name not in others]:
                joints.notes.append(
                    f"The config leaves out, for lack of a {lacking}: {', '.join(alone)}."
                )
    elif len(commanded) == len(own) and (
        chosen or not actions.is_named or _follows(state.values(episode), actions.values(episode))
    ):
        if actions.is_named and not state.is_named:
            joints.state = replace(state, names=actions.names, is_named=True)
        joints.commands = replace(actions, names=joints.state.names)
        joints.notes.append(f"{actions} is taken to be positions of the state's joints, in order.")
    else:
        joints.other_actions = actions


def find_joints(
    source: Source, episode: SourceEpisode, state_key: str | None, action_key: str | None
) -> Joints:
    """Settle the joints from one episode. Each key may be several, with commas between them."""
    state_keys = _keys(source, state_key, _STATE_KEYS, "state")
    if not state_keys:
        raise TfpError(
            f"{source.root}: has no joint positions among its features "
            f"({', '.join(source.features)}). Name them with --state-key."
        )
    joints = Joints(_vector(source, episode, state_keys, "joint"))
    if action_keys := _keys(source, action_key, _ACTION_KEYS, "action"):
        actions = _vector(source, episode, action_keys, "action")
        if state_key is None:
            joints.state = _completed(source, episode, joints.state, actions)
        _place_actions(joints, actions, episode, action_key is not None)
    if joints.commands is None:
        joints.notes.append(
            "It has no actions that are positions of the state's joints, so the config learns "
            "from future states."
        )
    if len(joints.state.keys) > 1:
        joints.notes.append(f"The state is {joints.state}.")
    if not joints.state.is_named:
        joints.notes.append(f"{joints.state} has no name for each value, so they are numbered.")
    unused = [key for key in _numeric(source) if key not in (*joints.state.keys, *action_keys)]
    if left_out := [key for key in unused if key.startswith(("observation", "state", "action"))]:
        joints.notes.append(
            f"These features are left out: {', '.join(left_out)}. To use one, list it in "
            "--state-key or --action-key, with commas between the keys."
        )
    return joints
