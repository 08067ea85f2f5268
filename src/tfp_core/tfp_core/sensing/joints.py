"""Joint positions by name."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tfp_core.errors import TfpError


def named_positions(message: Any) -> dict[str, float]:
    """The finite positions of a `JointState`. Empty if its names and positions do not pair up."""
    if len(message.name) != len(message.position):
        return {}
    pairs = zip(message.name, message.position, strict=True)
    return {name: float(value) for name, value in pairs if math.isfinite(value)}


def gather_joints(joints: Sequence[str], messages: Mapping[str, Any]) -> NDArray[np.float64]:
    """Pick `joints`, in that order, out of one `JointState` per topic. Others are ignored."""
    found: dict[str, float] = {}
    for topic, message in messages.items():
        for name, value in named_positions(message).items():
            if name in found and name in joints:
                raise TfpError(
                    f"{topic}: joint '{name}' is also on another of the topics "
                    f"{', '.join(messages)}. List only one source for each joint."
                )
            found[name] = value
    missing = [name for name in joints if name not in found]
    if missing:
        raise TfpError(
            f"{', '.join(messages)}: no finite position for joint {', '.join(missing)} "
            f"(found: {', '.join(found) or 'none'}). Check robot.joints in the task's config."
        )
    return np.array([found[name] for name in joints])
