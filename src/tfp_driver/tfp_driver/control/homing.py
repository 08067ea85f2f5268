"""A slow way to a named pose: straight up first, then across, and only then the gripper."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from tfp_core.errors import TfpError
from tfp_core.motion import Chunk, Limits
from tfp_core.sensing.stamps import to_ns
from tfp_driver.control.workspace import Workspace
from tfp_driver.rig import Guards

_SPACING_S = 0.1
_SETTLE_POINTS = 4  # Time for any motion in progress to stop, and for the arm to arrive.
_LIFT_STEP_M = 0.01
_MAX_LIFT_STEP_RAD = 0.25  # More than this for one step means that the wrist is flipping over.
_ALREADY_THERE_RAD = 0.05
_GRIPPER_SPEED_M_S = 0.03
_BULGE_M = 0.002


def _lift(
    start: NDArray[np.float64], height_m: float, workspace: Workspace, limits: Limits
) -> list[NDArray[np.float64]]:
    """Poses that raise the tool without turning it, as far as the arm and the box allow."""
    position, rotation = workspace.kinematics.tool_pose(start)
    height_m = min(height_m, workspace.upper[2] - workspace.tool(start)[2] - _LIFT_STEP_M)
    poses = [start]
    for step in range(1, math.floor(height_m / _LIFT_STEP_M + 1e-6) + 1):
        above = np.add(position, (0, 0, step * _LIFT_STEP_M))
        try:
            pose = workspace.kinematics.reach(above, poses[-1], rotation[:, 2])
        except ValueError:
            break
        if np.abs(pose - poses[-1]).max() > _MAX_LIFT_STEP_RAD or (limits.clip(pose) != pose).any():
            break
        poses.append(pose)
    return poses


def _timed(poses: list[NDArray[np.float64]], speeds: NDArray[np.float64]) -> NDArray[np.float64]:
    """Points `_SPACING_S` apart along `poses`, from rest to rest and never above `speeds`."""
    path = np.array(poses)
    legs_s = (np.abs(np.diff(path, axis=0)) / speeds).max(axis=1, initial=0)
    along_s = np.concatenate([[0], np.cumsum(legs_s)])
    # A half cosine peaks at pi / 2 times its mean speed.
    count = max(math.ceil(along_s[-1] * math.pi / 2 / _SPACING_S), 3)
    progress_s = along_s[-1] * (1 - np.cos(np.linspace(0, math.pi, count + 1)[1:])) / 2
    return np.stack([np.interp(progress_s, along_s, joint) for joint in path.T], axis=1)


def plan_homing(
    start: NDArray[np.float64],
    goal: NDArray[np.float64],
    now_ns: int,
    workspace: Workspace,
    limits: Limits,
    guards: Guards,
) -> Chunk:
    """Plan from `start` to `goal`, or refuse if the way leads further out of the workspace."""
    speeds = np.minimum([*[guards.home_speed_rad_s] * 6, _GRIPPER_SPEED_M_S], limits.velocity)
    arrived = np.append(goal[:6], start[6])
    far = np.abs(arrived - start).max() > _ALREADY_THERE_RAD
    lift = _lift(start, guards.home_lift_m if far else 0.0, workspace, limits)
    legs = (lift, [lift[-1], arrived], [arrived, goal])
    points = np.vstack(
        [
            np.tile(start, (_SETTLE_POINTS, 1)),
            *(_timed(leg, speeds) for leg in legs if np.abs(leg[-1] - leg[0]).max() > 0),
            np.tile(goal, (_SETTLE_POINTS, 1)),
        ]
    )
    clearances = [workspace.clearance(point) for point in points]
    if min(clearances) < min(0, clearances[0], clearances[-1]) - _BULGE_M:
        where = workspace.tool(points[int(np.argmin(clearances))]).round(2).tolist()
        raise TfpError(
            f"the way there takes the tool to {where} m, outside the rig's box or below its "
            "table; teleoperate the arm nearer first, or widen the box"
        )
    times_ns = now_ns + np.arange(len(points)) * to_ns(_SPACING_S)
    return Chunk(now_ns, times_ns, limits.joint_names, points)
