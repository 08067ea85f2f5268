"""What every rig says. Each link extends this with its own section."""

from __future__ import annotations

import zlib
from dataclasses import replace
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from tfp_core.arm import Arm, Workspace
from tfp_core.config import Section, TaskConfig
from tfp_core.config.ranges import Within
from tfp_core.errors import TfpError
from tfp_core.motion import Limits
from tfp_driver.rig.arm_section import ArmSection
from tfp_driver.rig.sections import Box, Guards, JointLimits, Metres, Point, per_joint
from tfp_ros.cameras import CameraSection

RIG_FORMAT = 1
OUT_OF_REACH_M = 1000.0  # Where the faces are that a rig leaves open.
_GEOMETRY = {
    *("arm", "tool_offset_m", "table_height_m", "table_margin_m", "box"),
    *("home_rad", "park_rad", "limits"),
}


class Rig(Section):
    """One arm or two, with their link, cameras, surroundings and guards."""

    # The driver node's name. Its services answer under that as well as under `driver/`.
    node_name: ClassVar[str] = "driver"

    format: Literal[1] = Field(default=1, description="Version of this file's format.")
    arm: ArmSection
    link: str = Field(description="How the driver reaches the arm, such as ros2_control.")
    cameras: dict[str, CameraSection] = Field(
        default_factory=dict, description="By the names that the task's config gives them."
    )
    tool_offset_m: Point | None = Field(
        default=None, description="The guarded point of a lone tool, in its link's frame."
    )
    table_height_m: Metres | None = Field(
        default=None, description="The table's z in the URDF's root link."
    )
    table_margin_m: Annotated[float, Within(0, 0.5, "metres")] = Field(
        default=0.01, description="The tool stays this far above."
    )
    box: Box | None = Field(default=None, description="Where the tool may be: lower_m and upper_m.")
    home_rad: tuple[float, ...] | None = Field(
        default=None,
        description="Where episodes start. Grippers that are left out keep their grip.",
    )
    park_rad: tuple[float, ...] | None = Field(
        default=None, description="Where the arm rests without power. Parking keeps the grip."
    )
    limits: JointLimits = JointLimits()
    guards: Guards = Guards()
    calibrated: tuple[str, ...] = Field(
        default=(), description="Steps that `tfp calibrate` has done."
    )

    @model_validator(mode="after")
    def _table_leaves_room(self) -> Rig:
        if self.box is not None and self._floor_m >= self.box.upper_m[2]:
            raise ValueError("the table is above the whole box; give both in metres")
        return self

    @property
    def _floor_m(self) -> float:
        if self.table_height_m is None:
            return -OUT_OF_REACH_M
        return self.table_height_m + self.table_margin_m

    @property
    def alignment_rad(self) -> float:
        """How far from the measured pose the first command after an enable may be."""
        return 0.05

    def fit(self, arm: Arm) -> Arm:
        """`arm` with this rig's limits, tool point and home pose. Refuses what does not fit it."""
        tools = arm.tools
        if self.tool_offset_m is not None:
            if len(tools) > 1:
                raise TfpError("tool_offset_m is for one tool. Give each of arm.tools an offset_m.")
            tools = (replace(tools[0], offset_m=self.tool_offset_m),)
        limits = self._limits_of(arm)
        self.poses(replace(arm, limits=limits, home=None))
        home = arm.home
        if (given := self._home) is not None:
            grips = [jaw.open for jaw in arm.grippers] if home is None else home[arm.dof :]
            home = limits.clip([*given, *grips][: len(arm.joint_names)])
        return replace(arm, limits=limits, tools=tools, home=home)

    def _limits_of(self, arm: Arm) -> Limits:
        return self.limits.applied_to(arm)

    @property
    def _home(self) -> tuple[float, ...] | None:
        return self.home_rad

    def poses(self, arm: Arm) -> dict[str, NDArray[np.float64]]:
        """The poses "home" and "park", where known. Each has the grippers only if it sets them."""
        poses = {} if arm.home is None else {"home": arm.home}
        for name, given in (("home", self._home), ("park", self.park_rad)):
            if given is not None:
                pose = per_joint(arm, given, f"{name}_rad")
                arm.checked_pose([*pose, *arm.limits.lower[len(pose) :]], name)
                poses[name] = pose if name == "home" else pose[: arm.dof]
        return poses

    def home_keys(self, pose: NDArray[np.float64]) -> dict[str, Any]:
        """The keys and values that make `pose`, which has every joint, the home pose."""
        return {"home_rad": pose.tolist()}

    def workspace(self, arm: Arm) -> Workspace | None:
        """The box with its floor raised to the table's margin, or None if there is neither."""
        if self.box is not None:
            x, y, z = self.box.lower_m
            return Workspace(arm, (x, y, max(z, self._floor_m)), self.box.upper_m)
        if self.table_height_m is None:
            return None
        far = OUT_OF_REACH_M
        return Workspace(arm, (-far, -far, self._floor_m), (far, far, far))

    def guards_off(self, arm: Arm) -> dict[str, str]:
        """For each key that is missing, what the driver cannot do without it."""
        poses = self.poses(arm)
        missing = {
            "box": (self.box is None, "nothing bounds the tool's reach"),
            "table_height_m": (
                self.table_height_m is None,
                f"{'nothing' if self.box is None else 'only the box'} keeps the tool off the table",
            ),
            "home_rad": ("home" not in poses, "driver/home is refused"),
            "park_rad": ("park" not in poses, "driver/park is refused"),
        }
        return {key: effect for key, (off, effect) in missing.items() if off}

    def geometry_digest(self) -> str:
        """Tells whether a running driver has read these bounds and poses."""
        return f"{zlib.crc32(self.model_dump_json(include=_GEOMETRY).encode()):08x}"

    def cameras_for(self, task: TaskConfig | None) -> dict[str, CameraSection]:
        """The cameras. A rig that has none leaves all of a task's to other drivers."""
        if self.cameras or task is None:
            return self.cameras
        return {camera.name: CameraSection(kind="external") for camera in task.cameras}

    def details(self) -> dict[str, object]:
        """What the link's own section adds to the `values` of `arm_status`."""
        return {}

    def reads(self, topic: str, namespace: str) -> bool:
        """Whether the link takes its feedback from `topic` of a graph in `namespace`."""
        return False
