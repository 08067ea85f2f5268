"""The box in which the A1's tool may be."""

from __future__ import annotations

from collections.abc import Sequence

import mujoco
import numpy as np
from numpy.typing import ArrayLike, NDArray

from tfp_core.motion.fence import SKIN
from tfp_sim.a1.description import TOOL_FRAME, TOOL_OFFSET_M
from tfp_sim.a1.model import arm_model

Point = tuple[float, float, float]
Joints = Sequence[float] | NDArray[np.float64]

# A goal is put a little further in than the fence asks, so that the two never contend.
_GOAL_MARGIN_M = 1.5 * SKIN
_CLOSING_MARGIN_M = 2 * SKIN
_SOLVER_STEPS = 3
_SOLVER_STEP_M = 0.05
_SOLVED_M = 1e-7
# Tilting the tool by 1 rad counts as much as moving it by 0.1 m.
_WEIGHTS = np.array([1, 1, 1, 0.1, 0.1, 0.1])[:, None]
_DAMPING = 1e-4 * np.eye(5)


class Workspace:
    """A box in `base_link`. It guards the tool point only, not the elbow or the wrist.

    An instance belongs to one thread at a time.
    """

    def __init__(
        self, lower: Point, upper: Point, tool_offset_m: Point = (0.0, 0.0, TOOL_OFFSET_M)
    ) -> None:
        self.lower, self.upper = lower, upper
        self._model = arm_model()
        site = self._model.site(TOOL_FRAME)
        site.pos[:], site.sameframe[:] = tool_offset_m, 0
        self._data, self._site = mujoco.MjData(self._model), site.id
        self._joints, self._tool = self._data.qpos[:6], self._data.site_xpos[site.id]  # Views.

    def locate(self, joints: Joints) -> list[float]:
        """As `tool`, in plain floats: the guards ask many times for each command."""
        self._joints[:] = joints[:6]
        mujoco.mj_kinematics(self._model, self._data)
        return self._tool.tolist()

    def tool(self, joints: ArrayLike) -> NDArray[np.float64]:
        """The tool point in `base_link`."""
        return np.array(self.locate(np.asarray(joints, np.float64)))

    def clearance(self, joints: Joints) -> float:
        """The tool's distance in metres from the nearest face. Outside, minus their sum."""
        return _clearance(self.locate(joints), self.lower, self.upper)

    def moved(self, joints: Joints, place: ArrayLike) -> list[float]:
        """Joints that take the tool toward `place`, by up to 15 cm, and hardly tilt it.

        Joint 6 and the gripper stay as they are.
        """
        pose, jacobian = np.array(joints), np.zeros((6, self._model.nv))
        for _ in range(_SOLVER_STEPS):
            error = np.subtract(place, self.locate(pose))
            if (distance_m := float(np.linalg.norm(error))) < _SOLVED_M:
                break
            error *= min(1.0, _SOLVER_STEP_M / distance_m)
            mujoco.mj_comPos(self._model, self._data)
            mujoco.mj_jacSite(self._model, self._data, jacobian[:3], jacobian[3:], self._site)
            axis = self._data.site_xmat[self._site, 2::3]
            jacobian[3:] -= np.outer(axis, axis @ jacobian[3:])
            weighted = _WEIGHTS * jacobian[:, :5]
            pose[:5] += np.linalg.solve(weighted.T @ weighted + _DAMPING, weighted[:3].T @ error)
        return pose.tolist()


class Enclosure:
    """A workspace with each face moved out as far as a tool that starts beyond it.

    The faces close in behind the tool, so being past one is no licence to cross another.
    """

    def __init__(self, workspace: Workspace, joints: Joints) -> None:
        self._workspace = workspace
        faces = list(
            zip(workspace.tool(joints).tolist(), workspace.lower, workspace.upper, strict=True)
        )
        self._lower = [low if at >= low else at - _GOAL_MARGIN_M for at, low, _ in faces]
        self._upper = [high if at <= high else at + _GOAL_MARGIN_M for at, _, high in faces]

    def close_in(self, joints: Joints) -> None:
        """Take the newest command."""
        box = self._workspace
        if self._lower != list(box.lower) or self._upper != list(box.upper):
            at = box.tool(joints)
            self._lower = np.clip(at - _CLOSING_MARGIN_M, self._lower, box.lower).tolist()
            self._upper = np.clip(at + _CLOSING_MARGIN_M, box.upper, self._upper).tolist()

    def clearance(self, joints: Joints) -> float:
        return _clearance(self._workspace.locate(joints), self._lower, self._upper)

    def deflect(self, goal: Sequence[float]) -> list[float] | None:
        """`goal` with its tool at the nearest place inside, or None if it is inside."""
        at = self._workspace.locate(goal)
        if _clearance(at, self._lower, self._upper) >= _GOAL_MARGIN_M:
            return None
        inner = np.add(self._lower, _GOAL_MARGIN_M), np.subtract(self._upper, _GOAL_MARGIN_M)
        return self._workspace.moved(goal, np.clip(at, *inner))


def _clearance(at: Sequence[float], lower: Sequence[float], upper: Sequence[float]) -> float:
    x, y, z = at
    margins = (x - lower[0], y - lower[1], z - lower[2], upper[0] - x, upper[1] - y, upper[2] - z)
    nearest = min(margins)
    return nearest if nearest >= 0 else sum(margin for margin in margins if margin < 0)
