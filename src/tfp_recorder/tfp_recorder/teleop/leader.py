"""Following a leader arm by its motion, never by its pose, so that engaging moves nothing."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tfp_core.errors import TfpError
from tfp_core.motion import Limits

ARM_JOINTS = 6
# No hand turns a joint this far between two readings. A loose horn or a bad reading does.
MAX_STEP_RAD = 0.6


@dataclass(frozen=True)
class LeaderPose:
    """Six angles in the arm's directions, from any zero, and the gripper from 0 (closed) to 1."""

    angles: NDArray[np.float64]
    opening: float | None


def pose_from_joints(
    positions: Mapping[str, float],
    joints: Sequence[str],
    signs: Sequence[float],
    gripper_range: Sequence[float],
) -> LeaderPose:
    """A `JointState`'s positions as a pose. `joints` names six joints and perhaps a gripper."""
    if missing := [name for name in joints if name not in positions]:
        raise TfpError(
            f"no finite position for {', '.join(missing)} "
            f"(found: {', '.join(positions) or 'none'}). Set leader_joints."
        )
    angles = np.array([positions[name] for name in joints[:ARM_JOINTS]]) * signs
    if len(joints) == ARM_JOINTS:
        return LeaderPose(angles, None)
    closed, opened = gripper_range
    opening = (positions[joints[ARM_JOINTS]] - closed) / (opened - closed)
    return LeaderPose(angles, min(max(opening, 0.0), 1.0))


def turned(before: NDArray[np.float64], after: NDArray[np.float64]) -> NDArray[np.float64]:
    """The short way between angles, since an encoder may wrap anywhere in a joint's range."""
    return (after - before + math.pi) % math.tau - math.pi


class LeaderMapping:
    """One engagement: from the leader at `pose` and the arm at `joints` (7,)."""

    def __init__(self, limits: Limits, pose: LeaderPose, joints: NDArray[np.float64]) -> None:
        self._limits, self._pose = limits, pose
        # Not clipped, so that the two arms line up again when the leader returns from past a limit.
        self._joints = joints.copy()
        self._covered: tuple[float, float] | None = None
        self._gap = 0.0

    def follow(self, pose: LeaderPose) -> NDArray[np.float64] | None:
        """Joint targets (7,), or None if the leader jumped and must not be followed."""
        step = turned(self._pose.angles, pose.angles)
        if np.abs(step).max() > MAX_STEP_RAD:
            return None
        self._joints[:ARM_JOINTS] += step
        if pose.opening is not None:
            self._joints[ARM_JOINTS] = self._gripper(pose.opening)
        self._pose = pose
        return np.clip(self._joints, self._limits.lower, self._limits.upper)

    def _gripper(self, opening: float) -> float:
        """Stay put on engaging, or what is held would drop; meet the leader as it travels.

        Only new ground counts as travel, so that a trembling reading cannot creep the gripper.
        """
        lower, upper = self._limits.lower[ARM_JOINTS], self._limits.upper[ARM_JOINTS]
        if self._covered is None:
            self._covered = opening, opening
            self._gap = (self._joints[ARM_JOINTS] - lower) / (upper - lower) - opening
        self._covered = min(self._covered[0], opening), max(self._covered[1], opening)
        fading = 1 - (self._covered[1] - self._covered[0])
        return float(lower + (opening + self._gap * fading) * (upper - lower))
