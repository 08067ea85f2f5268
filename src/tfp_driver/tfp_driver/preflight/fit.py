"""Whether a checkpoint suits the robot in front of it."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from tfp_core.arm import Arm
from tfp_core.checkpoint import CheckpointInfo
from tfp_core.config import TaskConfig
from tfp_driver.preflight.finding import Finding

_RETRAIN = "Train on this robot's own demonstrations."
_UNFAMILIAR_SCALES = 4
_UNFAMILIAR_RAD = 0.2


def check_checkpoint(
    info: CheckpointInfo, task: TaskConfig, arm: Arm | None, real: bool
) -> Iterator[Finding]:
    problems = [*_check_names(info, task)]
    if real and info.origin == "simulated":
        remedy = f"{_RETRAIN} allow_simulated_checkpoint:=true overrides the refusal."
        detail = "it was trained in simulation, and this arm is real"
        problems.append(Finding("failure", "checkpoint", detail, remedy))
    if arm is not None:
        problems += _check_ranges(info, arm)
    shortest, longest = info.cadence_s
    summary = f"fits; {info.origin} data, queried every {shortest:.2f} to {longest:.2f} s"
    yield from problems or [Finding("ok", "checkpoint", summary)]


def _check_names(info: CheckpointInfo, task: TaskConfig) -> Iterator[Finding]:
    if sorted(info.config.robot.joints) != sorted(task.robot.joints):
        detail = f"its joints are {list(info.config.robot.joints)}, not {list(task.robot.joints)}"
        yield Finding("failure", "checkpoint", detail, _RETRAIN)
    offered = [camera.name for camera in task.cameras]
    for camera in info.config.cameras:
        if camera.name not in offered:
            detail = f"it needs the camera '{camera.name}', but the task has {offered}"
            yield Finding("failure", "checkpoint", detail, "Use the task that it was trained with.")


def _check_ranges(info: CheckpointInfo, arm: Arm) -> Iterator[Finding]:
    limits = arm.limits
    statistics = info.statistics
    if sorted(info.config.robot.joints) != sorted(limits.joint_names):
        detail = f"it was not trained on this arm's joints, {list(limits.joint_names)}"
        yield Finding("failure", "checkpoint", detail, _RETRAIN)
        return
    order = [info.config.robot.joints.index(name) for name in limits.joint_names]
    usual = np.array(statistics.action_mean)[order]
    for joint in np.flatnonzero(np.abs(limits.clip(usual) - usual) > 0.005):
        detail = (
            f"its mean command for {limits.joint_names[joint]} is {usual[joint]:.3g}, outside "
            f"{limits.lower[joint]:.3g} to {limits.upper[joint]:.3g}"
        )
        yield Finding("failure", "checkpoint", detail, "Check the units and the gripper model.")
    if arm.home is None:
        return
    gaps = np.abs(arm.home - np.array(statistics.state_mean)[order])
    spread = _UNFAMILIAR_SCALES * np.array(statistics.state_scale)[order]
    unfamiliar = gaps > np.maximum(spread, _UNFAMILIAR_RAD * arm.scales)
    for joint in np.flatnonzero(unfamiliar[: arm.dof]):
        gap = f"{gaps[joint]:.2f} {arm.units[joint]}"
        detail = f"at home, {limits.joint_names[joint]} is {gap} from its data"
        remedy = "Set the rig's home to where the demonstrations start."
        yield Finding("warning", "checkpoint", detail, remedy)
