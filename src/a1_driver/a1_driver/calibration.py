"""What `tfp calibrate` asks of an A1 besides the usual. docs/first-power.md gives the order."""

from __future__ import annotations

from typing import cast

import numpy as np
import typer

from a1_driver.rig import A1Rig
from tfp_core.config.ranges import Within
from tfp_core.errors import TfpError
from tfp_driver.calibration import handling
from tfp_driver.calibration.draft import Changes, Draft
from tfp_driver.calibration.first_power import FirstPower
from tfp_driver.calibration.prompts import choose, enter, number, until_mended
from tfp_driver.calibration.steps import Steps
from tfp_driver.rig import Rig

# Folded, joints 2 and 3 lie on their stops. The others are set by eye.
_ZERO_TOLERANCES_RAD = np.array([0.25, 0.1, 0.1, 0.25, 0.25, 0.25])
_G1_FINGERTIPS_MM = 79.4


class A1Steps(Steps):
    grip_force = "up to 100 N"
    software = "the SDK and any relay"

    def first_power(self, draft: Draft) -> FirstPower:
        return A1FirstPower(draft, self)

    def arm(self, rig: Rig) -> Changes:
        rig = cast("A1Rig", rig)
        link = choose("Which of Galaxea's SDKs runs the arm", ("ros1", "ros2"), rig.link)
        port = typer.prompt("The arm's serial port", rig.serial_port)
        model = choose("Gripper", ("G1", "G2"), rig.gripper.model)
        x, y, z = rig.tool_offset_m
        reach_mm = number(
            "Millimetres from the flange (the fingers' base) to the furthest point of the fingers "
            "or of what they will hold",
            z * 1000,
            Within(1, 2000, "millimetres"),
        )
        gripper = rig.gripper.model_dump() if model == rig.gripper.model else {"model": model}
        offset = (x, y, round(reach_mm / 1000, 4))
        return {"link": link, "serial_port": port, "gripper": gripper, "tool_offset_m": offset}


class A1FirstPower(FirstPower):
    """The A1 has no brakes and no free drive, so hands are on it only while it is limp."""

    if_it_jumps = "Check that the tracker has the model with the gripper, as in docs/a1.md."

    def _power_on(self) -> None:
        typer.confirm(
            "The arm has no brakes, and the emergency stop drops it. Is the base bolted down, the "
            "arm folded, the gripper empty, the table clear and the emergency stop in reach?",
            abort=True,
        )
        typer.echo("Power the arm with a hand on the emergency stop. Start the SDK (docs/a1.md).")
        if choose("Did the arm move?", ("yes", "no")) == "yes":
            raise TfpError(
                "The joint tracker is wired straight to the arm. Cut the power, stop the SDK, and "
                "start the tracker as docs/a1.md gives it."
            )
        until_mended(self._robot().require_ready)

    def _before_measuring(self) -> None:
        until_mended(self._check_zeros)
        typer.echo(
            "The arm is limp and heavy: let a helper carry it with both hands while you type. "
            "If it is stiff, do not force it. Power it off and on."
        )

    def _check_zeros(self) -> None:
        self._require_free()
        enter("Fold the arm onto its stops, facing ahead, with the wrist straight. Press Enter.")
        pose = self._robot().pose()
        typer.echo(
            f"Joints: {(pose[:6].round(2) + 0).tolist()} rad. Gripper: {pose[6] * 1000:.0f} mm."
        )
        if wrong := [f"{j + 1}" for j in np.flatnonzero(np.abs(pose[:6]) > _ZERO_TOLERANCES_RAD)]:
            raise TfpError(
                f"Folded, every joint should read about 0, but joint {' and '.join(wrong)} does "
                "not. Straighten it, or set its zero with the vendor's tools."
            )
        if choose("Is that the gap between the fingers?", ("yes", "no")) == "no":
            raise TfpError("Give the rig and the vendor's driver the right gripper model.")

    def _table(self, rig: Rig) -> Changes:
        """A limp gripper holds no tool, so the fingertips stand in for it."""
        self._require_free()
        question = "Millimetres from the flange to the bare fingertips"
        reach_mm = number(question, _G1_FINGERTIPS_MM, Within(20, 400, "millimetres"))
        typer.echo("For the table, the fingertips are the tool. Point them straight down.")
        return self._steps.table(rig.model_copy(update={"tool_offset_m": (0, 0, reach_mm / 1000)}))

    def _home(self, rig: Rig) -> Changes:
        rig = cast("A1Rig", rig)
        self._require_free()
        question = "The gripper's opening at home in millimetres, 2 less than what it is to hold"
        stroke = Within(0, rig.gripper.opening_m * 1000, "millimetres")
        opening_mm = number(question, rig.home_opening_m * 1000, stroke)
        return {**super()._home(rig), "home_opening_m": opening_mm / 1000}

    def _power_off(self) -> None:
        handling.park_and_stop(self._robot(), self._rig, self._arm, self._steps.software)
        question = (
            "The arm has power but no commands. Is its wrist stiff or loose to a light touch?"
        )
        if choose(question, ("stiff", "loose")) == "loose":
            typer.secho(
                "THIS ARM FALLS WHEN ITS COMMANDS CEASE, as after a loose USB cable or a crash of "
                "the SDK. Keep hands and fragile things from under it, and use link: ros1, whose "
                "relay goes on holding if TFP's driver dies.",
                fg="red",
            )
        typer.echo("Now cut the arm's power.")
