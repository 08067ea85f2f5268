"""Jogging: small moves of a tool, or of one joint, become joint targets."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import null_space, orth
from scipy.optimize import lsq_linear
from scipy.spatial.transform import Rotation

from tfp_core.arm import Arm, Kinematics, Workspace
from tfp_recorder.parameters import TeleopSettings
from tfp_recorder.teleop.branches import Branch

Vector = NDArray[np.float64]

# A deflection has this many fractions of the top speeds: along the base's x, y and z, about
# them, and last for opening the gripper.
AXES = 7

# Of the driver's speed limits, so that the arm keeps up and the tool's path stays straight.
_SPEED_SHARE = 0.8
_GRIPPER_STROKE_S = 1.0
# How far the goal may get from the tool. Without this, pushing at the edge of the workspace
# would store up motion that comes out later.
_MAX_LAG_M = 0.01
_MAX_LAG_RAD = 0.05
_BOX_MARGIN_M = 0.003
# Turning the tool by 1 rad counts as much as moving it by 0.3 m.
_ROTATION_WEIGHT = 0.3
_DAMPING = 1e-4
_POSTURE_GAIN_PER_S = 2.0
# An arm that is found this far from the last target was moved on purpose, by other means.
_NEW_POSTURE_RAD = 0.2


class JogState(NamedTuple):
    """The last joint targets, and the position and orientation that a tool is heading for."""

    joints: Vector
    goal: tuple[Vector, Rotation] | None = None


class Jogger(ABC):
    """Moves one branch and its gripper. Joint vectors hold every joint of the arm."""

    name: str
    # At full deflection. None while a joint turns.
    speed_m_s: float | None

    def __init__(self, arm: Arm, branch: Branch) -> None:
        self.branch = branch
        self._arm = arm
        self.state = JogState(arm.limits.clip(np.zeros(len(arm.joint_names))))
        self._top_speeds = _SPEED_SHARE * arm.limits.velocity

    def reset(self, joints: Vector) -> None:
        """Continue from `joints`."""
        self.state = JogState(self._arm.limits.clip(joints))

    def step(self, deflection: Vector, dt_s: float) -> Vector:
        """Joint targets after following `deflection` for `dt_s`. A zero one moves nothing."""
        change = np.zeros_like(self.state.joints)
        if dt_s > 0 and deflection[:6].any():
            change += self._arm_change(deflection, dt_s)
        if gripper := self.branch.gripper:
            index = self._arm.joint_names.index(gripper.joint)
            top_speed = self._top_speeds[index]
            speed = (gripper.open - gripper.closed) / _GRIPPER_STROKE_S
            change[index] = deflection[6] * np.clip(speed, -top_speed, top_speed) * dt_s
        joints = self._arm.limits.clip(self.state.joints + change)
        self.state = self.state._replace(joints=joints)
        return joints.copy()

    @abstractmethod
    def _arm_change(self, deflection: Vector, dt_s: float) -> Vector: ...


class JointJogger(Jogger):
    """The forward axis moves the joint of that `index`."""

    def __init__(self, arm: Arm, branch: Branch, index: int, settings: TeleopSettings) -> None:
        super().__init__(arm, branch)
        self.name = arm.joint_names[index]
        self.index = index
        sliding = arm.kinds[index] == "prismatic"
        wanted = settings.jog_speed_m_s if sliding else settings.jog_turn_rad_s
        self._speed = min(wanted, float(self._top_speeds[index]))
        self.speed_m_s = self._speed if sliding else None

    def _arm_change(self, deflection: Vector, dt_s: float) -> Vector:
        change = np.zeros_like(self.state.joints)
        change[self.index] = deflection[0] * self._speed * dt_s
        return change


class ToolJogger(Jogger):
    """Moves the tool in the base's axes, by damped least squares within the joints' limits."""

    def __init__(
        self, arm: Arm, branch: Branch, workspace: Workspace | None, settings: TeleopSettings
    ) -> None:
        super().__init__(arm, branch)
        self.name = branch.tool.link
        self.speed_m_s = settings.jog_speed_m_s
        self._settings = settings
        self._workspace = workspace
        self._kinematics = Kinematics(arm, branch.tool)
        self._own = list(branch.joints)
        self._posture = self.state.joints

    def reset(self, joints: Vector) -> None:
        if np.abs(joints - self.state.joints)[self._own].max() > _NEW_POSTURE_RAD:
            self._posture = joints.copy()
        super().reset(joints)

    def _arm_change(self, deflection: Vector, dt_s: float) -> Vector:
        position, matrix = self._kinematics.tool_pose(self.state.joints)
        rotation = Rotation.from_matrix(matrix)
        goal_position, goal_rotation = self.state.goal or (position, rotation)
        jacobian = self._kinematics.jacobian(self.state.joints)[:, self._own]
        possible = _possible_turns(jacobian)

        move = goal_position - position
        # A pure turn leaves the goal in place, or one that the arm cannot make would drag the tool.
        if deflection[:3].any():
            move = _shortened(move, _MAX_LAG_M)
            move += deflection[:3] * self._settings.jog_speed_m_s * dt_s
        move = self._inside_box(position + move, goal_position) - position
        lag = _shortened((goal_rotation * rotation.inv()).as_rotvec(), _MAX_LAG_RAD)
        wanted = Rotation.from_rotvec(deflection[3:6] * self._settings.jog_turn_rad_s * dt_s)
        turn = possible @ (wanted * Rotation.from_rotvec(lag)).as_rotvec()
        goal = (position + move, Rotation.from_rotvec(turn) * rotation)
        self.state = self.state._replace(goal=goal)

        change = np.zeros_like(self.state.joints)
        change[self._own] = self._solve(
            np.vstack([jacobian[:3], _ROTATION_WEIGHT * possible @ jacobian[3:]]),
            np.concatenate([move, _ROTATION_WEIGHT * turn]),
            dt_s,
        )
        return change

    def _solve(self, jacobian: Vector, error: Vector, dt_s: float) -> Vector:
        """The change of the branch's joints that best removes `error`.

        With more than six joints, the elbow would wander as the tool goes to and fro. So motion
        that leaves the tool in place is used to keep the posture that jogging began with.
        """
        own = self._own
        joints = self.state.joints[own]
        spare = np.linalg.svd(jacobian)[2][6:]
        preferred = spare.T @ spare @ (self._posture[own] - joints) * _POSTURE_GAIN_PER_S * dt_s
        damping = np.sqrt(_DAMPING + error @ error)
        most = self._top_speeds[own] * dt_s
        limits = self._arm.limits
        return lsq_linear(
            np.vstack([jacobian, damping * np.eye(len(own))]),
            np.concatenate([error, damping * preferred]),
            bounds=(
                np.maximum(limits.lower[own] - joints, -most),
                np.minimum(limits.upper[own] - joints, most),
            ),
            method="bvls",
        ).x

    def _inside_box(self, position: Vector, before: Vector) -> Vector:
        """Slide along the rig's box. A tool that is outside may come in, but is not pulled in."""
        if self._workspace is None:
            return position
        lower = np.add(self._workspace.lower, _BOX_MARGIN_M)
        upper = np.subtract(self._workspace.upper, _BOX_MARGIN_M)
        return np.clip(position, np.minimum(lower, before), np.maximum(upper, before))


def _possible_turns(jacobian: Vector) -> Vector:
    """The projection (3, 3) onto the turns that the tool can make without leaving its place.

    With fewer than six joints some turns follow from the position, as an SO-101's heading does.
    Trying to prevent those would bend the tool's path.
    """
    if jacobian.shape[1] >= 6:
        return np.eye(3)
    in_place = null_space(jacobian[:3], rcond=1e-4)
    if not in_place.size:
        return np.zeros((3, 3))
    turns = orth(jacobian[3:] @ in_place, rcond=1e-4)
    return turns @ turns.T


def _shortened(vector: Vector, length: float) -> Vector:
    return vector * min(1.0, length / max(float(np.linalg.norm(vector)), 1e-12))
