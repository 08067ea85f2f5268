"""Joint positions by name."""

from __future__ import annotations

import functools
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tfp_core.errors import TfpError

LARGEST_POSITION = 1e15  # anything beyond is a sentinel or damage, and counts as not finite


def named_positions(message: Any) -> dict[str, float]:
    """The finite positions of a `JointState`. Empty if its names and positions do not pair up."""
    if len(message.name) != len(message.position):
        return {}
    pairs = zip(message.name, message.position, strict=True)
    return {name: float(value) for name, value in pairs if abs(value) < LARGEST_POSITION}


@functools.lru_cache(maxsize=256)
def names_on(topic: str, joints: tuple[str, ...]) -> Mapping[str, str]:
    """By the name that it has in messages on `topic`, each of `joints` that may come from there.

    Two arms often use the same names. So the joint `left/elbow` is also the `elbow` of any topic
    that has `left` among its words, such as `left/joint_states` or `left_arm/commands`.
    """
    names = {joint: joint for joint in joints}
    for joint in joints:
        place, _, name = joint.rpartition("/")
        if place and re.search(rf"(^|[/_]){re.escape(place)}($|[/_])", topic):
            names[name] = joint
    return names


def joint_positions(joints: Sequence[str], topic: str, message: Any) -> dict[str, float]:
    """Those of `joints` that a `JointState` on `topic` gives a finite position for."""
    names = names_on(topic, tuple(joints))
    return {names[n]: value for n, value in named_positions(message).items() if n in names}


def gather_joints(joints: Sequence[str], messages: Mapping[str, Any]) -> NDArray[np.float64]:
    """Pick `joints`, in that order, out of one `JointState` per topic. Others are ignored."""
    found: dict[str, float] = {}
    for topic, message in messages.items():
        names = names_on(topic, tuple(joints))
        for name, value in named_positions(message).items():
            name = names.get(name, name)
            if name in found and name in joints:
                raise TfpError(
                    f"{topic}: joint '{name}' is also on another of the topics "
                    f"{', '.join(messages)}. List only one source for each joint, or put a word "
                    f"of its topic in front of its name in robot.joints, as in 'left/{name}'."
                )
            found[name] = value
    missing = [name for name in joints if name not in found]
    if missing:
        raise TfpError(
            f"{', '.join(messages)}: no finite position for joint {', '.join(missing)} "
            f"(found: {', '.join(found) or 'none'}). Check robot.joints in the task's config."
        )
    return np.array([found[name] for name in joints])
