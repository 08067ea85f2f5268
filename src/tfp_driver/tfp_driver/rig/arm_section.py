"""The rig's `arm` section, which says where the arm's description is and which parts to use."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import Field, model_validator

from tfp_core.arm import Arm, Gripper, Tool, Urdf, load_arm
from tfp_core.config import Section
from tfp_core.errors import TfpError
from tfp_core.paths import expand_home
from tfp_driver.rig.sections import Point

DESCRIPTION_TOPIC = "robot_description"


class GripperSection(Section):
    """A joint that grasps. Its name alone will do if it is closed at its lower limit."""

    joint: str = Field(description="The gripper's one joint that is not a mimic.")
    closed: float | None = Field(default=None, description="Its position when closed.")
    open: float | None = Field(default=None, description="Its position when open.")

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, data: Any) -> Any:
        return {"joint": data} if isinstance(data, str) else data

    @model_validator(mode="after")
    def _has_both_ends(self) -> GripperSection:
        if (self.closed is None) != (self.open is None):
            raise ValueError("give both closed and open, or neither")
        if self.closed is not None and self.closed == self.open:
            raise ValueError("closed and open must differ")
        return self

    def build(self) -> Gripper | str:
        if self.closed is None or self.open is None:
            return self.joint
        return Gripper(self.joint, self.closed, self.open)


class ToolSection(Section):
    """A point that the box guards and teleoperation steers. A link's name alone will do."""

    link: str = Field(description="A link of the URDF.")
    offset_m: Point = Field(default=(0.0, 0.0, 0.0), description="The point, in that link's frame.")
    axis: tuple[float, float, float] = Field(
        default=(0.0, 0.0, 1.0), description="Where the tool points, in that link's frame."
    )

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, data: Any) -> Any:
        return {"link": data} if isinstance(data, str) else data

    @model_validator(mode="after")
    def _axis_has_length(self) -> ToolSection:
        if not any(self.axis):
            raise ValueError("the axis has no length")
        return self


class ArmSection(Section):
    """Which arm this is. Without `urdf` or `name`, its URDF comes from `topic`."""

    urdf: str = Field(default="", description="A URDF file, relative to this file.")
    name: str = Field(default="", description="Or an installed arm, such as so101.")
    topic: str = Field(default="", description="Or a latched topic. Unset: robot_description.")
    joints: tuple[str, ...] = Field(
        default=(), description="The joints to command. Unset: all that can be."
    )
    grippers: tuple[GripperSection, ...] = Field(
        default=(), max_length=2, description="Up to two joints that grasp."
    )
    tools: tuple[ToolSection, ...] = Field(
        default=(), description="The guarded points. Unset: the link after each arm's last joint."
    )

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, data: Any) -> Any:
        if not isinstance(data, str):
            return data
        return {"urdf" if data.endswith(".urdf") else "name": data}

    @model_validator(mode="after")
    def _has_one_source(self) -> ArmSection:
        if sum(map(bool, (self.urdf, self.name, self.topic))) > 1:
            raise ValueError("give only one of urdf, name and topic")
        if self.name and (self.joints or self.grippers):
            raise ValueError("an arm that is given by name brings its own joints and grippers")
        return self

    @property
    def description_topic(self) -> str:
        """The topic that has the URDF, or nothing if the arm is known without a running robot."""
        return "" if self.urdf or self.name else self.topic or DESCRIPTION_TOPIC

    @property
    def joint_names(self) -> tuple[str, ...]:
        """The joints and then the grippers, if the section lists the joints."""
        jaws = tuple(gripper.joint for gripper in self.grippers)
        return (*(name for name in self.joints if name not in jaws), *jaws) if self.joints else ()

    def build(self, folder: Path, description: Urdf | None = None) -> Arm:
        """The arm, from a file under `folder`, a plug-in, or the topic's `description`."""
        tools = tuple(Tool(tool.link, tool.offset_m, tool.axis) for tool in self.tools)
        if self.name:
            arm = load_arm(self.name)
            return replace(arm, tools=tools or arm.tools)
        urdf = Urdf.read(folder / expand_home(self.urdf)) if self.urdf else description
        if urdf is None:
            raise TfpError(f"No URDF has come on {self.description_topic}. Start the robot first.")
        grippers = [gripper.build() for gripper in self.grippers]
        arm = Arm.from_urdf(urdf, self.joints or None, grippers, tools)
        for end in ("closed", "open"):
            pose = [*arm.limits.lower[: arm.dof], *(getattr(jaw, end) for jaw in arm.grippers)]
            arm.checked_pose(pose, end)
        return arm
