"""Checks that need no running graph: software, devices and the rig file."""

from __future__ import annotations

import os
import platform
from collections.abc import Iterator
from pathlib import Path

from rclpy.utilities import get_rmw_implementation_identifier

from tfp_core import __version__
from tfp_core.arm import Arm
from tfp_core.config import TaskConfig
from tfp_core.errors import TfpError
from tfp_driver.calibration import STEPS
from tfp_driver.links.base import link_type
from tfp_driver.preflight.finding import Finding
from tfp_driver.rig import Rig
from tfp_driver.rig.file import SIMULATED
from tfp_ros.cameras import camera_nodes, check_device
from tfp_ros.environment import PROFILE_VARIABLE, transport_environment


def check_software() -> Iterator[Finding]:
    middleware = get_rmw_implementation_identifier()
    ros = f"ROS 2 {os.environ.get('ROS_DISTRO', '')}".strip()
    domain = os.environ.get("ROS_DOMAIN_ID") or "0"
    versions = f"TFP {__version__}, Python {platform.python_version()}, {ros}, {middleware}"
    yield Finding("ok", "installation", f"{versions}, domain {domain}")
    if "fastrtps" in middleware and not (
        os.environ.get(PROFILE_VARIABLE) or transport_environment()
    ):
        yield Finding(
            "warning",
            "transport",
            "TFP's shared-memory profile is not in use, so large images may be lost",
            "Free /dev/shm (in Docker, --shm-size=1g), or allow 4 MiB messages in your profile.",
        )


def check_rig(rig: Rig, arm: Arm | None, path: Path, task: TaskConfig) -> Iterator[Finding]:
    """`arm` is None if the robot that describes it is not running."""
    if undone := [step for step in STEPS if step not in rig.calibrated]:
        detail = f"not calibrated: {', '.join(undone)}"
        yield Finding("warning", "rig", detail, f"Run: tfp calibrate {path}")
    if arm is not None:
        yield from _check_geometry(rig, arm, path)
        if sorted(task.robot.joints) != sorted(arm.joint_names):
            detail = f"its joints are {list(arm.joint_names)}, not {list(task.robot.joints)}"
            yield Finding("failure", "rig", detail, "Name a task for this arm.")
    if rig.link != SIMULATED:
        yield from link_type(rig.link).check_installation(rig)
        yield from _check_cameras(rig, task)


def _check_geometry(rig: Rig, arm: Arm, path: Path) -> Iterator[Finding]:
    for key, effect in rig.guards_off(arm).items():
        remedy = f"Run: tfp calibrate {path} --step {key.partition('_')[0]}"
        yield Finding("warning", "guards", f"the rig has no {key}, so {effect}", remedy)
    workspace = rig.workspace(arm)
    if workspace is not None and arm.home is not None and workspace.clearance(arm.home) < 0:
        tool = workspace.outermost(arm.home).round(2).tolist()
        detail = f"at home the tool is at {tool} m, outside the box or below the table"
        yield Finding("failure", "rig", detail, f"Run: tfp calibrate {path} --step box --step home")
    else:
        parts = f"{arm.dof} joints and {len(arm.grippers)} gripper(s)"
        yield Finding("ok", "rig", f"{arm.name} with {parts}, link {rig.link}")


def _check_cameras(rig: Rig, task: TaskConfig) -> Iterator[Finding]:
    try:
        camera_nodes(rig.cameras_for(task), task)
    except TfpError as error:
        yield Finding.of_error("cameras", error)
    for camera in task.cameras:
        try:
            if camera.name in rig.cameras:
                check_device(camera.name, rig.cameras[camera.name])
        except TfpError as error:
            yield Finding.of_error("cameras", error)
