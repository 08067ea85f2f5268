"""How LIBERO's steps, pictures and vectors appear to a policy, in import and evaluation alike."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tfp_core.sensing.stamps import NS_PER_S

RATE_HZ = 20
CONFIG = "pi05_libero"
CAMERAS = ("agentview", "wrist")
# States and actions share their names, so an action is LIBERO's seven values and then a zero.
JOINTS = ("x", "y", "z", "rx", "ry", "rz", "gripper", "second_finger")
ACTION_WIDTH = 7

_START_NS = 1000 * NS_PER_S  # a zero stamp means "no stamp"


def step_stamp_ns(step: int) -> int:
    """Simulator time. A data set's own frame rate is often mislabelled, and is never used."""
    return _START_NS + step * NS_PER_S // RATE_HZ


def upright(rendered: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """A picture (height, width, 3) turned by 180 degrees, as the published data sets have it."""
    return np.ascontiguousarray(rendered[::-1, ::-1])


def hand_state(observed: Mapping[str, Any]) -> NDArray[np.float32]:
    """The simulator's observation as position, rotation vector and two finger positions."""
    quaternion = np.asarray(observed["robot0_eef_quat"], np.float64)  # x, y, z, w
    # The hand points down, a turn of about pi. Wrapping the angle at pi, as SciPy does, would
    # make the vector flip sign there; the demonstrations let it run to 2 pi.
    sine = np.linalg.norm(quaternion[:3])
    rotation = quaternion[:3] * 2 * np.arctan2(sine, quaternion[3]) / max(sine, 1e-12)
    parts = observed["robot0_eef_pos"], rotation, observed["robot0_gripper_qpos"]
    return np.concatenate(parts).astype(np.float32)
