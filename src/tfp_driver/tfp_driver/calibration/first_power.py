"""The order of docs/first-power.md. Hands are on the arm only while it is limp, and it moves only
once its driver knows the table and the box."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import typer

from tfp_core.config.ranges import Within
from tfp_core.errors import TfpError
from tfp_driver.calibration import handling
from tfp_driver.calibration.draft import Changes, Draft
from tfp_driver.calibration.prompts import choose, clear_to_move, enter, number, until_mended
from tfp_driver.calibration.robot import Robot
from tfp_driver.calibration.steps import Steps
from tfp_driver.control.homing import plan_homing
from tfp_driver.control.workspace import Workspace
from tfp_driver.preflight.examination import show
from tfp_driver.rig import Box, Rig

_BY_HAND = ("table", "box", "home")
# Folded, joints 2 and 3 lie on their stops. The others are set by eye.
_ZERO_TOLERANCES_RAD = np.array([0.25, 0.1, 0.1, 0.25, 0.25, 0.25])
_G1_FINGERTIPS_MM = 79.4


class FirstPower:
    """A second run skips what the rig already has, and none of the checks before a motion."""

    def __init__(self, draft: Draft, steps: Steps, robot: Callable[[], Robot]) -> None:
        self._draft, self._steps, self._robot = draft, steps, robot

    @property
    def _rig(self) -> Rig:
        return self._draft.rig

    def run(self) -> None:
        stages = (
            ("Describe the bench", self._describe),
            ("Choose the exposure", self._expose),
            ("Power on", self._power_on),
            ("Measure by hand", self._measure),
            ("Restart the robot", self._restart),
            ("Enable the folded arm", self._enable),
            ("Try the stop key", self._try_the_stop_key),
            ("Measure the timing", self._time),
            ("Load the infuser", self._load),
            ("Power off", self._power_off),
        )
        for count, (title, stage) in enumerate(stages, start=1):
            typer.secho(f"\nStep {count} of {len(stages)}: {title}", bold=True)
            stage()

    def _do(self, name: str, step: Callable[[Rig], Changes], again: bool = False) -> None:
        if again or name not in self._rig.calibrated:
            until_mended(lambda: self._draft.save(name, step(self._rig)))
        else:
            typer.echo(f"The rig has its '{name}' already.")

    def _describe(self) -> None:
        self._do("arm", self._steps.arm)
        self._do("cameras", self._steps.cameras)

    def _expose(self) -> None:
        cameras = self._rig.cameras.values()
        unlocked = any(c.exposure_s is None and c.kind != "external" for c in cameras)
        if not unlocked:
            typer.echo("No camera is left to lock. An external one is locked in its own driver.")
        while unlocked and typer.confirm("Lock the cameras' exposure now?", default=True):
            try:
                self._draft.save("exposure", self._steps.exposure(self._rig))
                return
            except TfpError as error:
                typer.secho(str(error), fg="red")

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

    def _require_limp(self) -> None:
        if self._robot().detail("held") != "false":
            raise TfpError(
                "The arm has been enabled, so it must not be moved by hand. Stand clear, press "
                "Ctrl-C in the robot's terminal and let it park. Stop the SDK and any relay, "
                "cut the power, and start them all again."
            )

    def _measure(self) -> None:
        if not set(_BY_HAND) <= set(self._rig.calibrated):
            until_mended(self._check_zeros)
            typer.echo(
                "The arm is limp and heavy: let a helper carry it with both hands while you type. "
                "If it is stiff, do not force it. Power it off and on."
            )
        for name, step in zip(_BY_HAND, (self._table, self._box, self._home), strict=True):
            self._do(name, step)
        while problem := _obstacle_between_park_and_home(self._rig):
            typer.echo(f"{problem} Show the box again, with that place in it.")
            self._do("box", self._box, again=True)

    def _check_zeros(self) -> None:
        self._require_limp()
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
        self._require_limp()
        question = "Millimetres from the flange to the bare fingertips"
        reach_mm = number(question, _G1_FINGERTIPS_MM, Within(20, 400, "millimetres"))
        typer.echo("For the table, the fingertips are the tool. Point them straight down.")
        return self._steps.table(rig.model_copy(update={"tool_offset_m": (0, 0, reach_mm / 1000)}))

    def _box(self, rig: Rig) -> Changes:
        self._require_limp()
        return self._steps.box(rig)

    def _home(self, rig: Rig) -> Changes:
        self._require_limp()
        question = "The gripper's opening at home in millimetres, 2 less than what it is to hold"
        stroke = Within(0, rig.gripper.opening_m * 1000, "millimetres")
        opening_mm = number(question, rig.home_opening_m * 1000, stroke)
        # A box that is too small for this pose is shown again afterwards.
        boundless = rig.model_copy(update={"box": Box(lower_m=(-2, -2, -2), upper_m=(2, 2, 2))})
        return {**self._steps.home(boundless), "home_opening_m": opening_mm / 1000}

    def _restart(self) -> None:
        robot = self._robot()
        if robot.detail("held") == "false":
            enter("Fold the arm, let go of it, and press Enter.")
            until_mended(lambda: handling.require_parked(robot, self._rig))
        if robot.detail("geometry") != self._rig.geometry_digest():
            enter("Restart the robot in its terminal, so that it reads the rig. Then press Enter.")
        until_mended(self._examine)

    def _examine(self) -> None:
        robot = self._robot()
        robot.require_rig(self._rig)
        findings = robot.examine(self._rig, self._draft.path)
        show(findings)
        # A camera cannot make the arm unsafe, and its stamps are corrected only by the timing.
        if any(f.level == "failure" and not f.subject.startswith("camera") for f in findings):
            raise TfpError("Mend the failures above. Those of a camera can wait.")

    def _enable(self) -> None:
        robot = self._robot()
        typer.confirm("The arm will stiffen where it is. Is everyone clear of it?", abort=True)
        robot.require_rig(self._rig)
        before = robot.pose()
        robot.stiffen()
        moved_rad = np.abs(robot.pose() - before)[:6].max()
        if moved_rad > self._rig.tracker.alignment_rad:
            raise TfpError(
                f"The arm moved {moved_rad:.2f} rad as it stiffened, and is locked. Check that the "
                "tracker has the model with the gripper, as in docs/a1.md."
            )
        typer.echo("The arm holds. From now on, keep your hands off it.")

    def _try_the_stop_key(self) -> None:
        robot, stopped = self._robot(), False
        while not stopped:
            goal = "park" if robot.detail("pose") == "home" else "home"
            clear_to_move(
                f"it goes slowly to its {goal} pose. Stop it with space in the robot's terminal."
            )
            robot.require_rig(self._rig)
            if not (stopped := not robot.go_to(goal)):
                typer.echo("It arrived without a stop. Is the robot's terminal in the foreground?")
        clear_to_move("the stop key works, and it now goes slowly home.")
        handling.arrive(robot, "home")

    def _time(self) -> None:
        if "timing" in self._rig.calibrated:
            typer.echo("The rig has its 'timing' already.")
            return
        changes = self._steps.timing(self._rig)
        self._draft.save("timing", changes, complete=not self._steps.shortfalls)
        for shortfall in self._steps.shortfalls:
            typer.echo(f"{shortfall} Redo it later, with --step timing.")

    def _load(self) -> None:
        if typer.confirm("Load a tool into the gripper now?"):
            handling.load(self._robot(), self._rig)

    def _power_off(self) -> None:
        handling.park_and_stop(self._robot(), self._rig)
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


def _obstacle_between_park_and_home(rig: Rig) -> str:
    park, home = (np.append(pose, rig.home_opening_m) for pose in (rig.park_rad, rig.home_rad))
    if Workspace(rig).clearance(home) < 0:
        place = Workspace(rig).tool(home).round(2).tolist()
        return f"At home the tool is at {place} m, outside the box."
    for name, start, goal in (("home", park, home), ("park", home, park)):
        try:
            plan_homing(start, goal, 0, Workspace(rig), rig.motion_limits(), rig.guards)
        except TfpError as error:
            return f"The arm could not go to its {name} pose: {str(error).partition(';')[0]}."
    return ""
