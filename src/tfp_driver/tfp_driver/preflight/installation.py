"""Checks that need no running graph: software, devices and the rig file."""

from __future__ import annotations

import os
import platform
from collections.abc import Iterator
from pathlib import Path

from rclpy.utilities import get_rmw_implementation_identifier

from a1_driver.links.ros2 import vendor_messages
from tfp_cameras.bringup import camera_nodes
from tfp_cameras.devices import check_device
from tfp_core import __version__
from tfp_core.config import TaskConfig
from tfp_core.errors import TfpError
from tfp_driver.calibration import STEPS
from tfp_driver.control.workspace import Workspace
from tfp_driver.preflight.finding import Finding
from tfp_driver.rig import Rig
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


def check_rig(rig: Rig, path: Path, task: TaskConfig) -> Iterator[Finding]:
    if undone := [step for step in STEPS if step not in rig.calibrated]:
        detail = f"not calibrated: {', '.join(undone)}"
        yield Finding("warning", "rig", detail, f"Run: tfp calibrate {path}")
    workspace = Workspace(rig)
    if workspace.clearance(rig.home_rad) < 0:
        tool = workspace.tool(rig.home_rad).round(2).tolist()
        detail = f"at home the tool is at {tool} m, outside the box or below the table"
        yield Finding("failure", "rig", detail, f"Run: tfp calibrate {path} --step box --step home")
    else:
        yield Finding("ok", "rig", f"link {rig.link}, {rig.gripper.model} gripper, home in the box")
    if rig.link != "sim":
        yield from _check_link(rig)
        yield from _check_cameras(rig, task)


def _check_link(rig: Rig) -> Iterator[Finding]:
    if (machine := platform.machine()) != "x86_64":
        detail = f"it is built for x86-64, and this computer is {machine}"
        yield Finding("warning", "vendor SDK", detail, "Plug the arm into an x86-64 computer.")
    if rig.link == "ros2":
        try:
            yield Finding("ok", "vendor SDK", str(Path(vendor_messages().__path__[0]).parent))
        except TfpError as error:
            yield _failure("vendor SDK", error)
    elif not Path(rig.ros1.socket).is_socket():
        remedy = "Start the relay beside the vendor's driver, and share the socket's folder."
        yield Finding("failure", "relay", f"there is no socket at {rig.ros1.socket}", remedy)
    # Only warnings: the vendor's driver may open the port in another container, as another user.
    if not Path(rig.serial_port).exists():
        remedy = "Power and plug in the arm, install the udev rules, or correct serial_port."
        yield Finding("warning", "serial port", f"{rig.serial_port} is not here", remedy)
    elif not os.access(rig.serial_port, os.R_OK | os.W_OK):
        remedy = "Add the user who runs the vendor's driver to the group dialout."
        yield Finding("warning", "serial port", f"{rig.serial_port} is not writable", remedy)


def _check_cameras(rig: Rig, task: TaskConfig) -> Iterator[Finding]:
    try:
        camera_nodes(rig.cameras, task)
    except TfpError as error:
        yield _failure("cameras", error)
    for camera in task.cameras:
        try:
            if camera.name in rig.cameras:
                check_device(camera.name, rig.cameras[camera.name])
        except TfpError as error:
            yield _failure("cameras", error)


def _failure(subject: str, error: TfpError) -> Finding:
    detail, _, remedy = str(error).partition(". ")
    return Finding("failure", subject, detail, remedy)
