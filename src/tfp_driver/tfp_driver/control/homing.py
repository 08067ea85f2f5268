"""A slow way to a named pose: straight up first, then across, and only then the grippers."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from tfp_core.arm import Arm, Kinematics, Workspace
from tfp_core.errors import TfpError
from tfp_core.motion import Chunk
from tfp_core.motion.chunk import MAX_SPAN_NS
from tfp_core.sensing.stamps import to_ns, to_s
from tfp_driver.control.handover import in_grip_units
from tfp_driver.rig import Guards

_SPACING_S = 0.1
_SETTLE_POINTS = 4  # Time for any motion in progress to stop, and for the arm to arrive.
_LIFT_STEP_M = 0.01
_MAX_LIFT_STEP_RAD = 0.25  # More than this for one step means that the wrist is flipping over.
_ALREADY_THERE_RAD = 0.05
_GRIPPER_SPEED_M_S = 0.03
_BULGE_M = 0.002


def _lift(
    arm: Arm, start: NDArray[np.float64], height_m: float, workspace: Workspace | None
) -> list[NDArray[np.float64]]:
    """Poses that raise each tool without turning it, as far as the arm and the box allow."""
    ceiling_m = math.inf if workspace is None else workspace.upper[2] - _LIFT_STEP_M
    poses = [start]
    for tool in [Kinematics(arm, t) for t in arm.tools] if workspace is None else workspace.tools:
        position = tool.locate(poses[-1])
        direction = tool.direction(poses[-1])
        rise_m = min(height_m, ceiling_m - position[2])
        for step in range(1, math.floor(rise_m / _LIFT_STEP_M + 1e-6) + 1):
            above = np.add(position, (0, 0, step * _LIFT_STEP_M))
            try:
                pose = tool.reach(above, poses[-1], direction)
            except ValueError:
                break
            if arm.widest_gap(pose - poses[-1])[1] > _MAX_LIFT_STEP_RAD:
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


def _require_inside(points: NDArray[np.float64], workspace: Workspace) -> None:
    clearances = [workspace.clearance(point) for point in points]
    if min(clearances) < min(0, clearances[0], clearances[-1]) - _BULGE_M:
        worst = points[int(np.argmin(clearances))]
        raise TfpError(
            f"the way there takes the tool to {workspace.outermost(worst).round(2).tolist()} m, "
            "outside the rig's box or below its table; teleoperate the arm nearer first, or widen "
            "the box"
        )


def plan_homing(
    arm: Arm,
    start: NDArray[np.float64],
    goal: NDArray[np.float64],
    now_ns: int,
    workspace: Workspace | None,
    guards: Guards,
) -> Chunk:
    """Plan from `start` to `goal`, or refuse if the way leads further out of the workspace."""
    arm_speeds = guards.home_speed_rad_s * arm.scales[: arm.dof]
    speeds = np.append(arm_speeds, in_grip_units(arm, _GRIPPER_SPEED_M_S))
    speeds = np.minimum(speeds, arm.limits.velocity)
    arrived = np.append(goal[: arm.dof], start[arm.dof :])
    far = arm.widest_gap(arrived - start)[1] > _ALREADY_THERE_RAD
    lift = _lift(arm, start, guards.home_lift_m if far else 0.0, workspace)
    legs = (lift, [lift[-1], arrived], [arrived, goal])
    points = np.vstack(
        [
            np.tile(start, (_SETTLE_POINTS, 1)),
            *(_timed(leg, speeds) for leg in legs if np.abs(leg[-1] - leg[0]).max() > 0),
            np.tile(goal, (_SETTLE_POINTS, 1)),
        ]
    )
    offsets_ns = np.arange(len(points)) * to_ns(_SPACING_S)
    if offsets_ns[-1] > MAX_SPAN_NS:
        raise TfpError(
            f"the way there takes over {to_s(MAX_SPAN_NS):g} s; teleoperate the arm nearer first, "
            "or raise home_speed_rad_s"
        )
    if workspace is not None:
        _require_inside(points, workspace)
    return Chunk(now_ns, now_ns + offsets_ns, arm.joint_names, points)
