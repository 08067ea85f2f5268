"""Loading the gripper and powering off: the routines that bring hands near a powered arm."""

from __future__ import annotations

import numpy as np
import typer

from tfp_core.errors import TfpError
from tfp_driver.calibration.prompts import clear_to_move, enter
from tfp_driver.calibration.robot import Robot
from tfp_driver.rig import Rig

AT_REST_RAD = 0.25  # A limp wrist stays wherever it was put, by eye.
_LOADING_ROOM_M = 0.02
_SQUEEZE_M = 0.0005


def require_parked(robot: Robot, rig: Rig) -> None:
    gaps = np.abs(robot.pose()[:6] - rig.park_rad)
    if gaps.max() > AT_REST_RAD:
        raise TfpError(
            f"arm_joint{gaps.argmax() + 1} is {gaps.max():.2f} rad from the park pose, in which "
            "the arm rests without power."
        )


def arrive(robot: Robot, destination: str) -> None:
    if not robot.go_to(destination):
        raise TfpError(f"The arm was stopped on its way to the {destination} pose, and holds.")


def load(robot: Robot, rig: Rig) -> None:
    """Put a tool, such as the infuser, into the gripper at the home pose."""
    robot.require_rig(rig)
    clear_to_move("it goes slowly home and opens its gripper, which drops whatever it holds.")
    arrive(robot, "home")
    robot.set_gripper(min(rig.home_opening_m + _LOADING_ROOM_M, rig.gripper.opening_m))
    typer.confirm(
        "The arm is locked. Hold the infuser from the side by its far end, with its handle between "
        "the fingers, as deep as tool_offset_m says. THE GRIPPER WILL CLOSE with up to 100 N. "
        "Are your own fingers clear of it?",
        abort=True,
    )
    robot.set_gripper(rig.home_opening_m)
    opening_m = float(robot.pose()[6])
    typer.echo(f"The gripper is at {opening_m * 1000:.1f} mm, and the arm is locked.")
    if opening_m < rig.home_opening_m + _SQUEEZE_M:
        typer.echo("It met no resistance. If the tool is loose, lower the rig's home_opening_m.")


def park_and_stop(robot: Robot, rig: Rig) -> None:
    """Everything that comes before the power is cut."""
    if robot.detail("held") == "true":
        robot.require_rig(rig)
        clear_to_move("it goes slowly to its park pose, and keeps its grip.")
        arrive(robot, "park")
    else:
        enter("The arm has not been enabled. Fold it by hand, then press Enter.")
    require_parked(robot, rig)
    enter(
        "The arm is parked. Its gripper may let go from now on. Press Ctrl-C in the robot's "
        "terminal, then stop the SDK and any relay. Press Enter here when all have ended."
    )


def power_off(robot: Robot, rig: Rig) -> None:
    park_and_stop(robot, rig)
    typer.echo("Now cut the arm's power.")
