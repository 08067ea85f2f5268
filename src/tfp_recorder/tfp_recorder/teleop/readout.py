"""Where the arm is commanded to be, as values for `teleop/status`."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from tfp_core.arm import Arm, Kinematics
from tfp_recorder.teleop.branches import branches
from tfp_recorder.teleop.controls import Control, JogControl
from tfp_recorder.teleop.jogging import JointJogger


class Readout:
    """Describes what the operator is driving. A key ends in its value's unit."""

    def __init__(self, arm: Arm) -> None:
        self._arm = arm
        self._branches = branches(arm)
        self._tools = {tool: Kinematics(arm, tool) for tool in arm.tools}

    def values(self, control: Control, joints: NDArray[np.float64]) -> dict[str, str]:
        branch = control.branch or self._branches[0]
        position = self._tools[branch.tool].locate(joints)
        values = {"tool_m": " ".join(f"{x:.3f}" for x in position)}
        if branch.gripper:
            values |= self._position("gripper", branch.gripper.joint, joints)
        if isinstance(control, JogControl) and isinstance(control.jogger, JointJogger):
            values |= self._position("joint", control.jogger.name, joints)
        return values

    def _position(self, key: str, joint: str, joints: NDArray[np.float64]) -> dict[str, str]:
        index = self._arm.joint_names.index(joint)
        unit = "m" if self._arm.kinds[index] == "prismatic" else "rad"
        return {f"{key}_{unit}": f"{joints[index]:.4f}"}
