"""Run a stand-in for a ros2_control arm, to try a rig without hardware."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Annotated

import typer

from tfp_core.arm import Urdf, load_arm
from tfp_core.errors import TfpError, suggest
from tfp_core.plugins import ARMS
from tfp_driver.links.ros2_control.settings import ACTION_KINDS, KINDS, Route, checked_name
from tfp_driver.mock_arm_node import MockArmNode
from tfp_ros.process import Spinner, run_node


def parse_controller(text: str, urdf: Urdf) -> Route:
    """Read NAME:KIND or NAME:KIND:JOINT,JOINT. Without joints, it has all of the URDF's."""
    if not (match := re.fullmatch(r"([A-Za-z_]\w*):(\w+)(?::(.+))?", text, re.ASCII)):
        raise TfpError(f"--controller {text}: write NAME:KIND or NAME:KIND:JOINT,JOINT.")
    name, kind, listed = match.groups()
    if kind not in KINDS:
        raise TfpError(f"--controller {text}: there is no kind '{kind}'. {suggest(kind, KINDS)}")
    joints = tuple(listed.split(",")) if listed else urdf.independent_joints()
    if kind in ACTION_KINDS and len(joints) != 1:
        raise TfpError(f"--controller {text}: a gripper has one joint, as in {name}:{kind}:jaw.")
    return Route(kind, name, joints)


def command(
    arm: Annotated[str, typer.Argument(help="A URDF file, or an installed arm such as so101.")],
    namespace: Annotated[str, typer.Option(help="The robot's namespace.")] = "",
    controller: Annotated[
        list[str] | None,
        typer.Option(
            help=f"NAME:KIND:JOINT,JOINT; repeat it for several. Kinds: {', '.join(KINDS)}. "
            "Default: arm_controller:trajectory, with every joint."
        ),
    ] = None,
    camera: Annotated[
        list[str] | None, typer.Option(help="A topic for a picture of the joints; may be repeated.")
    ] = None,
) -> None:
    """Run a stand-in for a ros2_control arm, to try a rig without hardware.

    Its controllers refuse what the real ones refuse. It has no physics, and touches nothing.
    """
    description = load_arm(arm).urdf if arm in ARMS.names() else Urdf.read(Path(arm))
    given = controller or ["arm_controller:trajectory"]
    routes = [parse_controller(text, description) for text in given]
    try:
        for name in filter(None, [namespace, *(camera or ())]):
            checked_name(name)
    except ValueError as error:
        raise TfpError(f"{error}.") from error

    def spin(node: MockArmNode, spinner: Spinner) -> int:
        for each in node.controller_nodes:
            spinner.executor.add_node(each)
        node.get_logger().info("The mock arm is running. Ctrl-C ends it.")
        spinner.until_interrupted()
        return 0

    raise typer.Exit(
        run_node(lambda: MockArmNode(description, routes, namespace, camera or ()), spin, True)
    )
