"""Each step asks or measures, and returns the keys of the rig that it sets."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import typer
from numpy.typing import NDArray

from tfp_core.arm import Arm, Kinematics
from tfp_core.config import TaskConfig
from tfp_core.config.ranges import Within
from tfp_core.errors import TfpError
from tfp_driver.calibration import handling
from tfp_driver.calibration.draft import Changes, Draft
from tfp_driver.calibration.exposure import lock_exposures
from tfp_driver.calibration.first_power import FirstPower
from tfp_driver.calibration.prompts import choose, clear_to_move, enter, number
from tfp_driver.calibration.robot import Robot
from tfp_driver.calibration.shifts import (
    SWAY_RAD,
    SWAY_S,
    actuation_lag_s,
    camera_offset_s,
    swayed_joints,
)
from tfp_driver.rig import Rig, load_arm_of
from tfp_driver.tasks import default_task

_BOX_MARGIN_M = 0.02
_MIN_BOX_M = 0.05


def _tool_places(arm: Arm, pose: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.array([Kinematics(arm, tool).locate(pose) for tool in arm.tools])


class Steps:
    """The methods are named as the steps are. `robot` connects when it is first called."""

    grip_force = "its full force"
    software = "the robot's own software"

    def __init__(
        self, path: Path, task: TaskConfig | None, robot: Callable[[], Robot], confirmed: bool
    ) -> None:
        self.robot = robot
        self.shortfalls: list[str] = []  # What a step that saved the rest could not measure.
        self._path = path
        self._task = task
        self._confirmed = confirmed

    def first_power(self, draft: Draft) -> FirstPower:
        return FirstPower(draft, self)

    def arm_of(self, rig: Rig) -> Arm:
        description = self.robot().arm.urdf if rig.arm.description_topic else None
        return load_arm_of(rig, self._path, description)

    def _task_of(self, rig: Rig) -> TaskConfig:
        return self._task or default_task(self.arm_of(rig).joint_names, rig)

    def arm(self, rig: Rig) -> Changes:
        tools = []
        for tool in self.arm_of(rig).tools:
            axis = np.array(tool.axis) / np.linalg.norm(tool.axis)
            old_m = float(axis @ tool.offset_m)
            reach_mm = number(
                f"Millimetres from the origin of {tool.link}, along {list(tool.axis)}, to the "
                "furthest point of the fingers or of what they will hold",
                old_m * 1000,
                Within(-2000, 2000, "millimetres"),
            )
            offset_m = (tool.offset_m + (reach_mm / 1000 - old_m) * axis).round(4)
            tools.append(asdict(replace(tool, offset_m=offset_m.tolist())))
        return {"arm": {**rig.arm.model_dump(), "tools": tools}, "tool_offset_m": None}

    def cameras(self, rig: Rig) -> Changes:
        sections = {name: section.model_dump() for name, section in rig.cameras.items()}
        hints = {
            "realsense": "serial number, or nothing if it is the only one",
            "usb": "path under /dev/v4l/by-id",
            "external": "topic, or nothing if it is the task's own",
        }
        if not (cameras := self._task_of(rig).cameras):
            typer.echo("The rig has no camera. To add a task's, give --task.")
        for camera in cameras:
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
        robot = self.robot()
        enter("Rest the tool's furthest point on the table, then press Enter.")
        height_m = round(float(_tool_places(self.arm_of(rig), robot.pose())[:, 2].min()), 4)
        typer.echo(f"The table is at z = {height_m:.3f} m.")
        if rig.box is None:
            return {"table_height_m": height_m}
        # The box's floor is there to be raised on purpose, not to hide a table below the base.
        lower = (*rig.box.lower_m[:2], min(rig.box.lower_m[2], height_m))
        return {"table_height_m": height_m, "box": {**rig.box.model_dump(), "lower_m": lower}}

    def box(self, rig: Rig) -> Changes:
        robot = self.robot()
        arm = self.arm_of(rig)
        points: list[NDArray[np.float64]] = []
        typer.echo("Show the tool's working space: near, far, left, right and highest.")
        while enter("Move the tool to an extreme and press Enter, or type 'done':") != "done":
            for place in _tool_places(arm, robot.pose()):
                points.append(place)
                typer.echo(f"Noted {place.round(3).tolist()} m.")
        if len(points) < 2 or np.ptp(points, axis=0)[:2].min() < _MIN_BOX_M:
            raise TfpError(
                f"Those points span under {_MIN_BOX_M * 100:g} cm in x or y. Show at least two "
                "opposite corners."
            )
        lower = (np.min(points, axis=0) - _BOX_MARGIN_M).round(3).tolist()
        upper = (np.max(points, axis=0) + _BOX_MARGIN_M).round(3).tolist()
        floor_m = lower[2] if rig.table_height_m is None else rig.table_height_m
        return {"box": {"lower_m": (*lower[:2], floor_m), "upper_m": upper}}

    def _shown_pose(self, rig: Rig, instruction: str) -> NDArray[np.float64]:
        robot = self.robot()
        arm = self.arm_of(rig)
        enter(f"{instruction}, then press Enter.")
        pose = robot.pose()
        allowed = arm.limits.clip(pose.round(4))
        if arm.widest_gap(allowed - pose)[1] > rig.alignment_rad:
            raise TfpError("That pose is outside the joint limits. Choose another, or widen them.")
        return allowed

    def home(self, rig: Rig, boxed: bool = True) -> Changes:
        home = self._shown_pose(rig, "Put the arm and any gripper as every episode starts")
        workspace = (rig if boxed else rig.model_copy(update={"box": None})).workspace(
            self.arm_of(rig)
        )
        if workspace is not None and workspace.clearance(home) < 0:
            raise TfpError("That pose has the tool outside the box. Choose another, or redo it.")
        return rig.home_keys(home)

    def park(self, rig: Rig) -> Changes:
        park = self._shown_pose(rig, "Put the arm where it rests safely without power")
        return {"park_rad": park[: self.arm_of(rig).dof].tolist()}

    def timing(self, rig: Rig) -> Changes:
        robot = self.robot()
        task = self._task_of(rig)
        if not self._confirmed:
            arm = self.arm_of(rig)
            motions = (
                f"{arm.joint_names[j]} sways {SWAY_RAD * arm.scales[j]:g} {arm.units[j]}"
                for j in swayed_joints(arm)
            )
            clear_to_move(
                f"{' and '.join(motions)} each way for {SWAY_S:g} s. The robot must have been "
                "started after the table and the box were last changed."
            )
        commanded, measured, frames = robot.record_sway(task.cameras)
        lag_s = actuation_lag_s(commanded, measured)
        typer.echo(f"The arm trails its commands by {lag_s * 1000:.0f} ms.")
        sections = {name: section.model_dump() for name, section in rig.cameras.items()}
        for camera in task.cameras:
            try:
                offset_s = camera_offset_s(camera.name, frames[camera.name], measured)
                offset_s = round(offset_s + robot.applied_offset_s(camera.name), 3)
                typer.echo(f"Camera '{camera.name}' needs {offset_s:+.3f} s added to its stamps.")
                self._set_offset(sections, camera.name, camera.topic, offset_s, task)
            except TfpError as error:
                self.shortfalls.append(str(error))
        guards = {**rig.guards.model_dump(), "actuation_delay_s": lag_s}
        return {"guards": guards, "cameras": sections}

    def load(self, rig: Rig) -> Changes:
        handling.load(self.robot(), rig, self.arm_of(rig), self.grip_force)
        return {}

    def power_off(self, rig: Rig) -> Changes:
        handling.park_and_stop(self.robot(), rig, self.arm_of(rig), self.software)
        typer.echo("Now cut the arm's power.")
        return {}

    def _set_offset(
        self, sections: Changes, name: str, topic: str, offset_s: float, task: TaskConfig
    ) -> None:
        section = sections.get(name, {"kind": "external", "device": ""})
        if section["kind"] != "external" or section["device"].lstrip("/") not in ("", topic):
            section["stamp_offset_s"] = offset_s
        elif abs(offset_s) > task.observation.query_period_s / 2:
            raise TfpError(
                f"Camera '{name}' is published straight onto {topic}, where no offset can be "
                "added. Let its driver use another topic, and give that as its `device`."
            )
