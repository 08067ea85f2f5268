"""The box in which an arm's tools may be."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tfp_core.arm.arm import Arm, Point
from tfp_core.arm.kinematics import Joints, Kinematics
from tfp_core.motion.fence import SKIN

# A goal is put a little further in than the fence asks, so that the two never contend.
_GOAL_MARGIN_M = 1.5 * SKIN
_CLOSING_MARGIN_M = 2 * SKIN
_SOLVER_STEPS = 3
_SOLVER_STEP_M = 0.05
_SOLVED_M = 1e-7
# Tilting the tool by 1 rad counts as much as moving it by 0.1 m.
_WEIGHTS = np.array([1, 1, 1, 0.1, 0.1, 0.1])[:, None]
_DAMPING = 1e-4


class Workspace:
    """A box in the URDF's root link. It guards the tool points only, not the elbow or the wrist.

    An instance belongs to one thread at a time.
    """

    def __init__(self, arm: Arm, lower: Point, upper: Point) -> None:
        self.arm = arm
        self.lower = lower
        self.upper = upper
        self.tools = [Kinematics(arm, tool) for tool in arm.tools]

    def tool(self, joints: ArrayLike, index: int = 0) -> NDArray[np.float64]:
        """Where the tool of that index is."""
        return np.array(self.tools[index].locate(np.asarray(joints, np.float64)))

    def clearance(self, joints: Joints) -> float:
        """The least distance in metres from a tool to a face. Outside, minus their sum."""
        return _least([_clearance(t.locate(joints), self.lower, self.upper) for t in self.tools])

    def outermost(self, joints: Joints) -> NDArray[np.float64]:
        """Where the tool with the least clearance is."""
        places = [tool.locate(joints) for tool in self.tools]
        return np.array(min(places, key=lambda at: _clearance(at, self.lower, self.upper)))

    def moved(self, joints: Joints, place: ArrayLike, index: int = 0) -> list[float]:
        """Joints that take a tool toward `place`, by up to 15 cm, and hardly tilt it."""
        tool = self.tools[index]
        pose = np.array(joints, np.float64)
        damping = _DAMPING * np.eye(self.arm.dof)
        for _ in range(_SOLVER_STEPS):
            error = np.subtract(place, tool.locate(pose))
            if (distance_m := float(np.linalg.norm(error))) < _SOLVED_M:
                break
            error *= min(1.0, _SOLVER_STEP_M / distance_m)
            axis = tool.direction(pose)
            jacobian = tool.jacobian(pose)
            jacobian[3:] -= np.outer(axis, axis @ jacobian[3:])  # A spin is no tilt.
            weighted = _WEIGHTS * jacobian
            step = np.linalg.solve(weighted.T @ weighted + damping, weighted[:3].T @ error)
            pose[: self.arm.dof] += step
        return pose.tolist()


class Enclosure:
    """A workspace with each face moved out as far as a tool that starts beyond it.

    The faces close in behind the tool, so being past one is no licence to cross another.
    """

    def __init__(self, workspace: Workspace, joints: Joints) -> None:
        self._workspace = workspace
        self._cells = [_Cell(workspace, tool, joints) for tool in workspace.tools]

    def close_in(self, joints: Joints) -> None:
        """Take the newest command."""
        for cell in self._cells:
            cell.close_in(joints)

    def clearance(self, joints: Joints) -> float:
        return _least([cell.clearance(joints) for cell in self._cells])

    def deflect(self, goal: Sequence[float]) -> list[float] | None:
        """`goal` with its tools at the nearest places inside, or None if they are inside."""
        moved = None
        for index, cell in enumerate(self._cells):
            pose = moved or goal
            if cell.clearance(pose) < _GOAL_MARGIN_M:
                moved = self._workspace.moved(pose, cell.nearest_inside(pose), index)
        return moved


class _Cell:
    """The faces that hold one tool."""

    def __init__(self, box: Workspace, tool: Kinematics, joints: Joints) -> None:
        self._box = box
        self._tool = tool
        at = np.array(tool.locate(joints))
        self._lower = np.where(at >= box.lower, box.lower, at - _GOAL_MARGIN_M).tolist()
        self._upper = np.where(at <= box.upper, box.upper, at + _GOAL_MARGIN_M).tolist()

    def close_in(self, joints: Joints) -> None:
        box = self._box
        if self._lower != list(box.lower) or self._upper != list(box.upper):
            at = np.array(self._tool.locate(joints))
            self._lower = np.clip(at - _CLOSING_MARGIN_M, self._lower, box.lower).tolist()
            self._upper = np.clip(at + _CLOSING_MARGIN_M, box.upper, self._upper).tolist()

    def clearance(self, joints: Joints) -> float:
        return _clearance(self._tool.locate(joints), self._lower, self._upper)

    def nearest_inside(self, joints: Joints) -> NDArray[np.float64]:
        lower = np.add(self._lower, _GOAL_MARGIN_M)
        upper = np.subtract(self._upper, _GOAL_MARGIN_M)
        return np.clip(self._tool.locate(joints), lower, upper)


def _clearance(at: Sequence[float], lower: Sequence[float], upper: Sequence[float]) -> float:
    x, y, z = at
    return _least(
        (x - lower[0], y - lower[1], z - lower[2], upper[0] - x, upper[1] - y, upper[2] - z)
    )


def _least(margins: Sequence[float]) -> float:
    nearest = min(margins)
    return nearest if nearest >= 0 else sum(margin for margin in margins if margin < 0)
