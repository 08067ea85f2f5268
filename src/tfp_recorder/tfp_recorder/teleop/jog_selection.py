"""What the jog keys and sticks move: which arm's tool, or which joint."""

from __future__ import annotations

from collections import deque

import numpy as np

from tfp_core.arm import Arm, Kinematics, Workspace
from tfp_recorder.parameters import TeleopSettings
from tfp_recorder.teleop.branches import Branch, branches
from tfp_recorder.teleop.jogging import Jogger, JointJogger, ToolJogger


class JogSelection:
    """Starts with the first tool, unless the arm cannot move it in every direction."""

    def __init__(self, arm: Arm, workspace: Workspace | None, settings: TeleopSettings) -> None:
        parts = branches(arm)
        self._tools: deque[Jogger] = deque(
            ToolJogger(arm, part, workspace, settings) for part in parts if _is_spatial(arm, part)
        )
        self._joints: deque[Jogger] = deque(
            JointJogger(arm, part, index, settings)
            for index in range(arm.dof)
            for part in [part for part in parts if index in part.joints] or parts[:1]
        )
        self._choices = self._tools or self._joints

    @property
    def jogger(self) -> Jogger:
        return self._choices[0]

    @property
    def has_tools(self) -> bool:
        return bool(self._tools)

    @property
    def has_next(self) -> bool:
        return len(self._choices) > 1

    def select_next(self) -> None:
        """The other arm, or the next joint."""
        self._choices.rotate(-1)

    def switch_mode(self) -> None:
        """From the tool to single joints, or back."""
        by_joint = self._choices is self._joints
        self._choices = self._tools if by_joint and self._tools else self._joints


def _is_spatial(arm: Arm, branch: Branch) -> bool:
    """Whether the tool can move along x, y and z. Any one pose may be singular, so try a few."""
    if len(branch.joints) < 3:
        return False
    kinematics = Kinematics(arm, branch.tool)
    limits = arm.limits
    poses = np.random.default_rng(0).uniform(limits.lower, limits.upper, (5, len(limits.lower)))
    jacobians = (kinematics.jacobian(pose)[:3, list(branch.joints)] for pose in poses)
    return any(np.linalg.matrix_rank(jacobian, tol=1e-4) == 3 for jacobian in jacobians)
