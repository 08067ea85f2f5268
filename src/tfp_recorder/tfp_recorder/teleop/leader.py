"""Following a leader arm by its motion, never by its pose, so that engaging moves nothing."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tfp_core.arm import Arm, Gripper
from tfp_core.errors import TfpError
from tfp_recorder.parameters import TeleopSettings
from tfp_recorder.teleop.branches import Branch, branches

# No hand turns a joint this far between two readings. A loose horn or a bad reading does.
MAX_STEP_RAD = 0.6


@dataclass(frozen=True)
class LeaderPose:
    """Angles in the arm's directions, from any zero, and each gripper from 0 (closed) to 1."""

    angles: NDArray[np.float64]
    openings: tuple[float, ...]


@dataclass(frozen=True)
class LedJoints:
    """The indices of the joints that follow a leader's angles, and the grippers that follow."""

    joints: tuple[int, ...]
    grippers: tuple[Gripper, ...]
    branch: Branch | None = None  # None for the whole robot


def led_joints(arm: Arm, angles: int) -> list[LedJoints]:
    """What a leader with that many angles can drive: the whole robot, or else one arm of it."""
    if angles == arm.dof:
        return [LedJoints(tuple(range(arm.dof)), arm.grippers)]
    choices = [
        LedJoints(branch.joints, (branch.gripper,) if branch.gripper else (), branch)
        for branch in branches(arm)
        if len(branch.joints) == angles
    ]
    if not choices:
        raise TfpError(
            f"The leader has {angles} joints besides its gripper, but the arm has {arm.dof}: "
            f"{', '.join(arm.arm_joint_names)}. Use this arm's leader and its calibration."
        )
    return choices


class TopicLeader:
    """Reads a leader's pose from a `JointState`. By default it is a second arm of the same kind."""

    def __init__(self, arm: Arm, settings: TeleopSettings) -> None:
        names = settings.leader_joints or arm.joint_names
        self._joints = names[: arm.dof]
        self._grippers = names[arm.dof :]
        self._signs = settings.leader_signs or (1.0,) * arm.dof
        if not arm.dof <= len(names) <= len(arm.joint_names):
            raise TfpError(
                f"leader_joints has {len(names)} names. Give one for each of "
                f"{', '.join(arm.arm_joint_names)}, and then at most one for each gripper."
            )
        if len(self._signs) != arm.dof:
            raise TfpError(f"leader_signs needs {arm.dof} values, one for each joint of the arm.")
        ends = settings.leader_gripper_range
        pairs = list(zip(ends[::2], ends[1::2], strict=True))
        if len(pairs) == 1:
            pairs *= len(arm.grippers)
        self._ranges = pairs or [(gripper.closed, gripper.open) for gripper in arm.grippers]

    def pose(self, positions: Mapping[str, float]) -> LeaderPose:
        if missing := [name for name in (*self._joints, *self._grippers) if name not in positions]:
            raise TfpError(
                f"no finite position for {', '.join(missing)} "
                f"(found: {', '.join(positions) or 'none'}). Set leader_joints."
            )
        angles = np.array([positions[name] for name in self._joints]) * self._signs
        openings = (
            min(max((positions[name] - closed) / (opened - closed), 0.0), 1.0)
            for name, (closed, opened) in zip(self._grippers, self._ranges, strict=False)
        )
        return LeaderPose(angles, tuple(openings))


def turned(before: NDArray[np.float64], after: NDArray[np.float64]) -> NDArray[np.float64]:
    """The short way between angles, since an encoder may wrap anywhere in a joint's range."""
    return (after - before + math.pi) % math.tau - math.pi


class _GripperMapping:
    """Stays put on engaging, or what is held would drop, and meets the leader as that travels.

    Only new ground counts as travel, so that a trembling reading cannot creep the gripper.
    """

    def __init__(self, gripper: Gripper, position: float, opening: float) -> None:
        self._closed = gripper.closed
        self._stroke = gripper.open - gripper.closed
        self._gap = (position - self._closed) / self._stroke - opening
        self._least = opening
        self._most = opening

    def follow(self, opening: float) -> float:
        self._least = min(self._least, opening)
        self._most = max(self._most, opening)
        fading = 1 - (self._most - self._least)
        return self._closed + (opening + self._gap * fading) * self._stroke


class LeaderMapping:
    """One engagement: from the leader at `pose` and the arm at `joints`."""

    def __init__(
        self, arm: Arm, led: LedJoints, pose: LeaderPose, joints: NDArray[np.float64]
    ) -> None:
        self._limits = arm.limits
        self._led = list(led.joints)
        self._pose = pose
        # Not clipped, so that the two arms line up again when the leader returns from past a limit.
        self._joints = joints.copy()
        self._grippers = {}
        for gripper, opening in zip(led.grippers, pose.openings, strict=False):
            index = arm.joint_names.index(gripper.joint)
            self._grippers[index] = _GripperMapping(gripper, joints[index], opening)

    def follow(self, pose: LeaderPose) -> NDArray[np.float64] | None:
        """Targets for every joint, or None if the leader jumped and must not be followed."""
        step = turned(self._pose.angles, pose.angles)
        if np.abs(step).max() > MAX_STEP_RAD:
            return None
        self._joints[self._led] += step
        for (index, gripper), opening in zip(self._grippers.items(), pose.openings, strict=False):
            self._joints[index] = gripper.follow(opening)
        self._pose = pose
        return self._limits.clip(self._joints)
