"""Loading the gripper and powering off: the routines that bring hands near a powered arm."""

from __future__ import annotations

import numpy as np
import typer
from numpy.typing import NDArray

from tfp_core.arm import Arm
from tfp_core.errors import TfpError
from tfp_driver.calibration.prompts import clear_to_move, enter
from tfp_driver.calibration.robot import Robot
from tfp_driver.control.handover import in_grip_units
from tfp_driver.rig import Rig

AT_REST_RAD = 0.25  # A limp wrist stays wherever it was put, by eye.
_LOADING_ROOM_M = 0.02
_SQUEEZE_M = 0.0005


def _pose(rig: Rig, arm: Arm, name: str) -> NDArray[np.float64]:
    if (pose := rig.poses(arm).get(name)) is None:
        raise TfpError(f"The rig has no {name} pose. Run the step '{name}' first.")
    return pose


def require_parked(robot: Robot, rig: Rig, arm: Arm) -> None:
    gaps = np.abs(robot.pose()[: arm.dof] - _pose(rig, arm, "park"))
    joint, gap_rad = arm.widest_gap(gaps)
    if gap_rad > AT_REST_RAD:
        raise TfpError(
            f"{arm.joint_names[joint]} is {gaps[joint]:.2f} {arm.units[joint]} from the park pose, "
            "in which the arm rests without power."
        )


def arrive(robot: Robot, destination: str) -> None:
    if not robot.go_to(destination):
        raise TfpError(f"The arm was stopped on its way to the {destination} pose, and holds.")


def load(robot: Robot, rig: Rig, arm: Arm, grip_force: str) -> None:
    """Put a tool, such as the infuser, into each gripper at the home pose."""
    if not arm.grippers:
        raise TfpError("This arm has no gripper to load. List one under arm.grippers.")
    closed = _pose(rig, arm, "home")[arm.dof :]
    if not closed.size:
        raise TfpError("The rig's home pose leaves out the gripper. Run the step 'home' again.")
    opening = np.sign([jaw.open - jaw.closed for jaw in arm.grippers])
    wide = closed + opening * in_grip_units(arm, _LOADING_ROOM_M)
    robot.require_rig(rig)
    clear_to_move("it goes slowly home and opens its gripper, which drops whatever it holds.")
    arrive(robot, "home")
    robot.set_grippers(wide.clip(arm.limits.lower[arm.dof :], arm.limits.upper[arm.dof :]))
    typer.confirm(
        "The arm is locked. Hold the tool from the side by its far end, with its handle between "
        f"the fingers, as deep as the rig's tool point says. THE GRIPPER WILL CLOSE with "
        f"{grip_force}. Are your own fingers clear of it?",
        abort=True,
    )
    robot.set_grippers(closed)
    reached = robot.pose()[arm.dof :]
    readings = (
        f"{position * 1000:.1f} mm" if unit == "m" else f"{position:.2f} rad"
        for position, unit in zip(reached, arm.units[arm.dof :], strict=True)
    )
    typer.echo(f"The gripper is at {' and '.join(readings)}, and the arm is locked.")
    if (opening * (reached - closed) < in_grip_units(arm, _SQUEEZE_M)).any():
        typer.echo("It met no resistance. If the tool is loose, close it further in the home pose.")


def park_and_stop(robot: Robot, rig: Rig, arm: Arm, software: str) -> None:
    """Everything that comes before the power is cut. `software` is what runs besides TFP."""
    _pose(rig, arm, "park")
    if robot.detail("held") == "true":
        robot.require_rig(rig)
        clear_to_move("it goes slowly to its park pose, and keeps its grip.")
        arrive(robot, "park")
    else:
        enter("The arm has not been enabled. Put it in its park pose, then press Enter.")
    require_parked(robot, rig, arm)
    enter(
        "The arm is parked. Its gripper may let go from now on. Press Ctrl-C in the robot's "
        f"terminal, then stop {software}. Press Enter here when all have ended."
    )
