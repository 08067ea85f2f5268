"""Cartesian jogging: small moves of the tool become joint targets by inverse kinematics."""

from __future__ import annotations

import mink
import numpy as np
from numpy.typing import NDArray

from tfp_driver.control.workspace import Workspace
from tfp_driver.rig import Rig
from tfp_sim import a1

_ARM = len(a1.ARM_JOINT_NAMES)
# Of the driver's speed limits, so that the arm keeps up and the tool's path stays straight.
_SPEED_SHARE = 0.8
# How far the goal may get from the tool. Without this, pushing at the edge of the workspace
# would store up motion that comes out later.
_LEASH_M = 0.01
_LEASH_RAD = 0.05
_BOX_MARGIN_M = 0.003


def _shortened(vector: NDArray[np.float64], length: float) -> NDArray[np.float64]:
    return vector * min(1.0, length / max(float(np.linalg.norm(vector)), 1e-12))


class Jogger:
    """A twist is (7,): x, y, z in m/s and turns about them in rad/s, in the base's axes, then the
    gripper in m/s.
    """

    def __init__(self, rig: Rig) -> None:
        limits = self._limits = rig.motion_limits()
        self._workspace = Workspace(rig)
        model = a1.arm_model()
        model.jnt_range[:_ARM] = np.column_stack([limits.lower, limits.upper])[:_ARM]
        self._configuration = mink.Configuration(model)
        self._task = mink.FrameTask(a1.TOOL_FRAME, "site", 1.0, 0.3, lm_damping=1.0)
        speeds = dict(zip(a1.ARM_JOINT_NAMES, _SPEED_SHARE * limits.velocity[:_ARM], strict=True))
        self._bounds = [mink.ConfigurationLimit(model), mink.VelocityLimit(model, speeds)]
        self._joints = np.zeros(len(a1.JOINT_NAMES))
        self._goal: mink.SE3 | None = None

    def reset(self, joints: NDArray[np.float64]) -> None:
        """Continue from `joints` (7,)."""
        self._joints, self._goal = self._limits_applied(joints), None

    def step(self, twist: NDArray[np.float64], dt_s: float) -> NDArray[np.float64]:
        """Joint targets (7,) after following `twist` for `dt_s`. A zero twist moves nothing."""
        joints = self._joints.copy()
        joints[_ARM] += twist[_ARM] * dt_s
        if dt_s > 0 and twist[:_ARM].any():
            joints[:_ARM] += self._solve(twist[:_ARM] * dt_s, dt_s) * dt_s
        self._joints = self._limits_applied(joints)
        return self._joints.copy()

    def _solve(self, move: NDArray[np.float64], dt_s: float) -> NDArray[np.float64]:
        self._configuration.update(np.append(self._joints[:_ARM], (0.0, 0.0)))
        tool = self._configuration.get_transform_frame_to_world(a1.TOOL_FRAME, "site")
        goal = self._goal or tool
        at = tool.translation()
        position = at + _shortened(goal.translation() - at, _LEASH_M) + move[:3]
        position = self._inside_box(position, at, goal.translation())
        lag = _shortened((goal.rotation() @ tool.rotation().inverse()).log(), _LEASH_RAD)
        rotation = mink.SO3.exp(move[3:]) @ mink.SO3.exp(lag) @ tool.rotation()
        self._goal = mink.SE3.from_rotation_and_translation(rotation, position)
        self._task.set_target(self._goal)
        velocity = mink.solve_ik(
            self._configuration, [self._task], dt_s, "daqp", damping=1e-4, limits=self._bounds
        )
        return np.asarray(velocity[:_ARM])

    def _inside_box(
        self, position: NDArray[np.float64], at: NDArray[np.float64], before: NDArray[np.float64]
    ) -> NDArray[np.float64]:
        """Slide along the rig's box, where the driver would only stop.

        A tool that is outside already may come in, but is not pulled in.
        """
        offset = self._workspace.tool(self._joints) - at
        lower = np.subtract(self._workspace.lower, offset) + _BOX_MARGIN_M
        upper = np.subtract(self._workspace.upper, offset) - _BOX_MARGIN_M
        return np.clip(position, np.minimum(lower, before), np.maximum(upper, before))

    def _limits_applied(self, joints: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.clip(joints, self._limits.lower, self._limits.upper)
