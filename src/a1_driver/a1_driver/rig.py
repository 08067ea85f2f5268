"""The A1's rig: its own sections, and a default for every key but `link`."""

from __future__ import annotations

from dataclasses import replace
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import AfterValidator, Field, field_validator, model_validator

from a1_driver.settings import Gripper, Motors, Ros1, Ros2, Tracker
from tfp_core.arm import Arm
from tfp_core.config import TaskConfig
from tfp_core.config.ranges import Within
from tfp_core.errors import TfpError
from tfp_core.motion import Limits
from tfp_driver.rig import Box, Guards, Rig
from tfp_driver.rig.arm_section import ArmSection
from tfp_driver.rig.sections import ACCELERATIONS, JointLimits
from tfp_ros.cameras import CameraSection
from tfp_sim.a1 import A1, HOME

_ARM = ArmSection(name="a1")


def _per_joint(arm: Within, gripper: Within) -> AfterValidator:
    def check(values: tuple[float, ...]) -> tuple[float, ...]:
        for name, value in zip(A1.joint_names, values, strict=True):
            try:
                (gripper if name == "gripper" else arm).check(value)
            except ValueError as error:
                raise ValueError(f"{name} cannot exceed its range, and {error}") from None
        return values

    return AfterValidator(check)


Metres = Annotated[float, Within(-2, 2, "metres")]
Point = tuple[Metres, Metres, Metres]
ArmPose = Annotated[tuple[float, ...], Field(min_length=6, max_length=6)]
# The vendor's documents disagree about the ranges, and real arms read a little outside them.
Angle = Annotated[float, Within(-3.45, 3.45, "radians")]
ArmBounds = Annotated[tuple[Angle, ...], Field(min_length=6, max_length=6)]
PerJoint = Annotated[tuple[float, ...], Field(min_length=7, max_length=7)]
# The slowest motor's top speed is 7.54 rad/s.
Speeds = Annotated[
    PerJoint,
    _per_joint(Within(0.01, 7.54, "radians per second"), Within(0.001, 2, "metres per second")),
]
Accelerations = Annotated[PerJoint, _per_joint(ACCELERATIONS["rad"], ACCELERATIONS["m"])]


class A1Box(Box):
    """Where the tool may be, in `base_link`."""

    lower_m: Point = Field(default=(0.04, -0.3, 0.0), description="Smallest x, y, z.")
    upper_m: Point = Field(default=(0.55, 0.3, 0.55), description="Largest x, y, z.")


class A1Limits(JointLimits):
    """Bounds on every command."""

    lower_rad: ArmBounds = Field(
        default=tuple(A1.limits.lower[:6].tolist()), description="Joints 1 to 6."
    )
    upper_rad: ArmBounds = Field(
        default=tuple(A1.limits.upper[:6].tolist()), description="Joints 1 to 6."
    )
    velocity: Speeds = Field(
        default=tuple(A1.limits.velocity.tolist()),
        description="rad/s, and last the gripper in m/s.",
    )
    acceleration: Accelerations = Field(
        default=tuple(A1.limits.acceleration.tolist()),
        description="rad/s², and last the gripper in m/s².",
    )


class A1Guards(Guards):
    """Timing and thresholds. Each is also a parameter of the driver node."""

    status_timeout_s: Annotated[float, Within(0.01, 20, "seconds")] = Field(
        default=1.0, description="Fault without the motors' status."
    )


class A1Rig(Rig):
    """One Galaxea A1, with its link, cameras, surroundings and guards."""

    node_name: ClassVar[str] = "a1_driver"

    arm: ArmSection = Field(default=_ARM, exclude=True)
    link: Literal["ros1", "ros2", "sim"] = Field(
        description="ros1: the vendor's Noetic driver, through the relay. ros2: its Humble SDK."
    )
    ros1: Ros1 = Ros1()
    ros2: Ros2 = Ros2()
    serial_port: str = Field(
        default="/dev/galaxea_a1",
        description="The arm's USB device, which the vendor's driver opens.",
    )
    gripper: Gripper = Gripper()
    tool_offset_m: Point = Field(
        default=A1.tools[0].offset_m, description="The guarded point, in the flange's frame."
    )
    table_height_m: Metres = Field(default=0.0, description="The table's z in `base_link`.")
    box: A1Box = A1Box()
    home_rad: ArmPose = Field(
        default=tuple(HOME[:6].round(4).tolist()), description="Where episodes start."
    )
    home_opening_m: float = Field(
        default=float(HOME[6]), ge=0, description="The gripper's opening once the arm is home."
    )
    park_rad: ArmPose = Field(
        default=(0.0,) * 6,
        description="Where the arm rests without power. Zeros are the folded pose.",
    )
    limits: A1Limits = A1Limits()
    guards: A1Guards = A1Guards()
    tracker: Tracker = Tracker()
    motors: Motors = Motors()

    @field_validator("arm")
    @classmethod
    def _is_an_a1(cls, arm: ArmSection) -> ArmSection:
        if arm != _ARM:
            raise ValueError("the links ros1 and ros2 are for the Galaxea A1 alone; leave it out")
        return arm

    @model_validator(mode="after")
    def _fits_an_a1(self) -> A1Rig:
        try:
            self.fit(A1)
        except TfpError as error:
            raise ValueError(str(error)) from error
        return self

    @property
    def alignment_rad(self) -> float:
        return self.tracker.alignment_rad

    @property
    def _home(self) -> tuple[float, ...]:
        return (*self.home_rad, self.home_opening_m)

    def _limits_of(self, arm: Arm) -> Limits:
        """These may be wider than the URDF's, within the ranges of `A1Limits`."""
        return Limits(
            arm.joint_names,
            np.array([*self.limits.lower_rad, 0.0]),
            np.array([*self.limits.upper_rad, self.gripper.opening_m]),
            np.array(self.limits.velocity),
            np.array(self.limits.acceleration),
        )

    def fit(self, arm: Arm) -> Arm:
        jaw = replace(arm.grippers[0], open=self.gripper.opening_m)
        return super().fit(replace(arm, grippers=(jaw,)))

    def home_keys(self, pose: NDArray[np.float64]) -> dict[str, Any]:
        return {"home_rad": pose[:6].tolist(), "home_opening_m": float(pose[6])}

    def cameras_for(self, task: TaskConfig | None) -> dict[str, CameraSection]:
        """An A1's rig names every camera, external ones too."""
        return self.cameras

    def details(self) -> dict[str, object]:
        return {"gripper": self.gripper.model, "gripper_stroke_m": self.gripper.opening_m}
