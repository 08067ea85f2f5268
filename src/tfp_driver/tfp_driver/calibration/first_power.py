"""A new robot's first day. It moves only once its driver knows the table and the box."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
import typer

from tfp_core.arm import Arm
from tfp_core.errors import TfpError
from tfp_driver.calibration import handling
from tfp_driver.calibration.draft import Changes, Draft
from tfp_driver.calibration.prompts import clear_to_move, enter, until_mended
from tfp_driver.control.homing import plan_homing
from tfp_driver.preflight.examination import show
from tfp_driver.rig import Rig

if TYPE_CHECKING:
    from tfp_driver.calibration.steps import Steps

_BY_HAND = ("table", "box", "home")


class FirstPower:
    """A second run skips what the rig already has, and none of the checks before a motion."""

    if_it_jumps = "Check that nothing else commands it, and that its feedback is in radians."

    def __init__(self, draft: Draft, steps: Steps) -> None:
        self._draft = draft
        self._steps = steps
        self._robot = steps.robot

    @property
    def _rig(self) -> Rig:
        return self._draft.rig

    @property
    def _arm(self) -> Arm:
        return self._steps.arm_of(self._rig)

    def run(self) -> None:
        stages = (
            ("Describe the robot", self._describe),
            ("Choose the exposure", self._expose),
            ("Power on", self._power_on),
            ("Measure by hand", self._measure),
            ("Restart the robot", self._restart),
            ("Enable the parked arm", self._enable),
            ("Try the stop key", self._try_the_stop_key),
            ("Measure the timing", self._time),
            ("Load the gripper", self._load),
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
            "Is the base fixed, the gripper empty, the table clear and the emergency stop near?",
            abort=True,
        )
        typer.echo("Power the arm, and start its own software as its maker describes.")
        until_mended(self._robot().require_ready)

    def _require_free(self) -> None:
        if self._robot().detail("held") != "false":
            raise TfpError(
                "The arm has been enabled, so it must not be moved by hand. Stand clear, press "
                "Ctrl-C in the robot's terminal and let it park. Then stop "
                f"{self._steps.software}, cut the power, and start everything again."
            )

    def _before_measuring(self) -> None:
        until_mended(self._require_free)
        typer.echo(
            "TFP sends the arm nothing yet. Move it in its maker's way: in free drive, from its "
            "pendant, or with its torque off and its weight in your hands."
        )

    def _measure(self) -> None:
        if not set(_BY_HAND) <= set(self._rig.calibrated) or self._rig.park_rad is None:
            self._before_measuring()
        for name, step in zip(_BY_HAND, (self._table, self._box, self._home), strict=True):
            self._do(name, step)
        if self._rig.park_rad is None:
            self._do("park", self._park)
        while problem := _obstacle_between_park_and_home(self._rig, self._arm):
            typer.echo(f"{problem} Show the box again, with that place in it.")
            self._do("box", self._box, again=True)

    def _table(self, rig: Rig) -> Changes:
        self._require_free()
        return self._steps.table(rig)

    def _box(self, rig: Rig) -> Changes:
        self._require_free()
        return self._steps.box(rig)

    def _home(self, rig: Rig) -> Changes:
        self._require_free()
        # A box that is too small for this pose is shown again afterwards.
        return self._steps.home(rig, boxed=False)

    def _park(self, rig: Rig) -> Changes:
        self._require_free()
        return self._steps.park(rig)

    def _restart(self) -> None:
        robot = self._robot()
        if robot.detail("held") == "false":
            enter("Put the arm in its park pose, let go of it, and press Enter.")
            until_mended(lambda: handling.require_parked(robot, self._rig, self._arm))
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
        _, moved_rad = self._arm.widest_gap(robot.pose() - before)
        if moved_rad > self._rig.alignment_rad:
            raise TfpError(
                f"The arm moved {moved_rad:.2f} rad as it stiffened, and is locked. "
                f"{self.if_it_jumps}"
            )
        typer.echo("The arm holds. From now on, keep your hands off it.")

    def _try_the_stop_key(self) -> None:
        robot = self._robot()
        stopped = False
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
        if not self._arm.grippers:
            typer.echo("This arm has no gripper.")
        elif typer.confirm("Load a tool into the gripper now?"):
            self._steps.load(self._rig)

    def _power_off(self) -> None:
        self._steps.power_off(self._rig)


def _obstacle_between_park_and_home(rig: Rig, arm: Arm) -> str:
    workspace = rig.workspace(arm)
    if arm.home is None or workspace is None:
        raise TfpError("The rig lists its box and home as calibrated, but lacks one. Redo them.")
    if workspace.clearance(arm.home) < 0:
        place = workspace.outermost(arm.home).round(2).tolist()
        return f"At home the tool is at {place} m, outside the box."
    park = np.append(rig.poses(arm)["park"], arm.home[arm.dof :])
    for name, start, goal in (("home", park, arm.home), ("park", arm.home, park)):
        try:
            plan_homing(arm, start, goal, 0, workspace, rig.guards)
        except TfpError as error:
            return f"The arm could not go to its {name} pose: {str(error).partition(';')[0]}."
    return ""
