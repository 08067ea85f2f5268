"""Each step asks or measures, and returns the keys of the rig that it sets."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import typer

from tfp_core.config import TaskConfig
from tfp_core.config.ranges import Within
from tfp_core.errors import TfpError
from tfp_driver.calibration import handling
from tfp_driver.calibration.draft import Changes
from tfp_driver.calibration.exposure import lock_exposures
from tfp_driver.calibration.prompts import choose, clear_to_move, enter, number
from tfp_driver.calibration.robot import Robot
from tfp_driver.calibration.shifts import SWAY_RAD, SWAY_S, actuation_lag_s, camera_offset_s
from tfp_driver.control.workspace import Workspace
from tfp_driver.rig import Rig

_BOX_MARGIN_M = 0.02
_MIN_BOX_M = 0.05


class Steps:
    """The methods are named as the steps are. `robot` connects when it is first called."""

    def __init__(self, task: TaskConfig, robot: Callable[[], Robot], confirmed: bool) -> None:
        self._task, self._robot, self._confirmed = task, robot, confirmed
        self.shortfalls: list[str] = []  # What a step that saved the rest could not measure.

    def arm(self, rig: Rig) -> Changes:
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

    def cameras(self, rig: Rig) -> Changes:
        sections = {name: section.model_dump() for name, section in rig.cameras.items()}
        hints = {
            "realsense": "serial number, or nothing if it is the only one",
            "usb": "path under /dev/v4l/by-id",
            "external": "topic, or nothing if it is the task's own",
        }
        for camera in self._task.cameras:
            old = sections.get(camera.name, {})
            kind = choose(f"Camera '{camera.name}'", tuple(hints), old.get("kind", "realsense"))
            kept = old if old.get("kind") == kind else {}
            device = typer.prompt(f"Its {hints[kind]}", kept.get("device", ""))
            sections[camera.name] = {**kept, "kind": kind, "device": device}
        return {"cameras": sections}

    def exposure(self, rig: Rig) -> Changes:
        if not rig.cameras:
            raise TfpError("The rig has no cameras yet. Run the step 'cameras' first.")
        cameras = {**rig.cameras, **lock_exposures(dict(rig.cameras))}
        return {"cameras": {name: section.model_dump() for name, section in cameras.items()}}

    def table(self, rig: Rig) -> Changes:
        robot = self._robot()
        enter("Rest the tool's furthest point on the table, then press Enter.")
        height_m = round(float(Workspace(rig).tool(robot.pose())[2]), 4)
        typer.echo(f"The table is at z = {height_m:.3f} m.")
        # The box's floor is there to be raised on purpose, not to hide a table below the base.
        lower = (*rig.box.lower_m[:2], min(rig.box.lower_m[2], height_m))
        return {"table_height_m": height_m, "box": {**rig.box.model_dump(), "lower_m": lower}}

    def box(self, rig: Rig) -> Changes:
        robot, workspace = self._robot(), Workspace(rig)
        points: list[Any] = []
        typer.echo("Show the tool's working space: near, far, left, right and highest.")
        while enter("Move the tool to an extreme and press Enter, or type 'done':") != "done":
            points.append(workspace.tool(robot.pose()))
            typer.echo(f"Noted {points[-1].round(3).tolist()} m.")
        if len(points) < 2 or np.ptp(points, axis=0)[:2].min() < _MIN_BOX_M:
            raise TfpError(
                f"Those points span under {_MIN_BOX_M * 100:g} cm in x or y. Show at least two "
                "opposite corners."
            )
        lower = (np.min(points, axis=0) - _BOX_MARGIN_M).round(3).tolist()
        upper = (np.max(points, axis=0) + _BOX_MARGIN_M).round(3).tolist()
        return {"box": {"lower_m": (*lower[:2], rig.table_height_m), "upper_m": upper}}

    def home(self, rig: Rig) -> Changes:
        robot = self._robot()
        enter("Put the arm and the gripper as every episode starts, then press Enter.")
        pose = robot.pose()
        home = rig.motion_limits().clip(pose.round(4))
        if np.abs(home - pose)[:6].max() > rig.tracker.alignment_rad:
            raise TfpError("That pose is outside the joint limits. Choose another, or widen them.")
        if Workspace(rig).clearance(home) < 0:
            raise TfpError("That pose has the tool outside the box. Choose another, or redo it.")
        return {"home_rad": home[:6].tolist(), "home_opening_m": float(home[6])}

    def timing(self, rig: Rig) -> Changes:
        robot = self._robot()
        if not self._confirmed:
            clear_to_move(
                f"joint 1 sways {SWAY_RAD:g} rad each way for {SWAY_S:g} s. The robot must have "
                "been started after the table and the box were last changed."
            )
        commanded, measured, frames = robot.record_sway()
        lag_s = actuation_lag_s(commanded, measured)
        typer.echo(f"The arm trails its commands by {lag_s * 1000:.0f} ms.")
        sections = {name: section.model_dump() for name, section in rig.cameras.items()}
        for camera in self._task.cameras:
            try:
                offset_s = camera_offset_s(camera.name, frames[camera.name], measured)
                offset_s = round(offset_s + robot.applied_offset_s(camera.name), 3)
                typer.echo(f"Camera '{camera.name}' needs {offset_s:+.3f} s added to its stamps.")
                self._set_offset(sections, camera.name, camera.topic, offset_s)
            except TfpError as error:
                self.shortfalls.append(str(error))
        guards = {**rig.guards.model_dump(), "actuation_delay_s": lag_s}
        return {"guards": guards, "cameras": sections}

    def load(self, rig: Rig) -> Changes:
        handling.load(self._robot(), rig)
        return {}

    def power_off(self, rig: Rig) -> Changes:
        handling.power_off(self._robot(), rig)
        return {}

    def _set_offset(self, sections: Changes, name: str, topic: str, offset_s: float) -> None:
        section = sections.get(name, {"kind": "external", "device": ""})
        if section["kind"] != "external" or section["device"].lstrip("/") not in ("", topic):
            section["stamp_offset_s"] = offset_s
        elif abs(offset_s) > self._task.observation.query_period_s / 2:
            raise TfpError(
                f"Camera '{name}' is published straight onto {topic}, where no offset can be "
                "added. Let its driver use another topic, and give that as its `device`."
            )
