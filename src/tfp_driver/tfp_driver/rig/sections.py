"""What a rig says: link, devices, geometry, poses, limits and guards."""

from __future__ import annotations

import zlib
from typing import Annotated, Literal

import numpy as np
from pydantic import AfterValidator, Field, model_validator

from a1_driver.settings import Gap, Gripper, Motors, Ros1, Ros2, Silence, Tracker
from tfp_cameras.config import CameraSection
from tfp_core.arm.guards import MAX_START_GAP_RAD, MAX_TRACKING_ERROR_RAD, TRACKING_GRACE_S
from tfp_core.config import Section
from tfp_core.config.ranges import Within
from tfp_core.errors import TfpError
from tfp_core.motion import Limits
from tfp_sim import a1
from tfp_sim.a1.description import TOOL_OFFSET_M

RIG_FORMAT = 1

_USUAL = a1.motion_limits()


def _per_joint(arm: Within, gripper: Within) -> AfterValidator:
    def check(values: tuple[float, ...]) -> tuple[float, ...]:
        for name, value in zip(a1.JOINT_NAMES, values, strict=True):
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
Accelerations = Annotated[
    PerJoint,
    _per_joint(Within(0.1, 80, "radians per second²"), Within(0.01, 20, "metres per second²")),
]


class Box(Section):
    """Where the tool may be, in `base_link`."""

    lower_m: Point = Field(default=(0.04, -0.3, 0.0), description="Smallest x, y, z.")
    upper_m: Point = Field(default=(0.55, 0.3, 0.55), description="Largest x, y, z.")

    @model_validator(mode="after")
    def _has_volume(self) -> Box:
        if any(low >= high for low, high in zip(self.lower_m, self.upper_m, strict=True)):
            raise ValueError("each of lower_m must be below its upper_m")
        return self


class JointLimits(Section):
    """Bounds on every command."""

    lower_rad: ArmBounds = Field(
        default=tuple(_USUAL.lower[:6].tolist()), description="Joints 1 to 6."
    )
    upper_rad: ArmBounds = Field(
        default=tuple(_USUAL.upper[:6].tolist()), description="Joints 1 to 6."
    )
    velocity: Speeds = Field(
        default=tuple(_USUAL.velocity.tolist()), description="rad/s, and last the gripper in m/s."
    )
    acceleration: Accelerations = Field(
        default=tuple(_USUAL.acceleration.tolist()),
        description="rad/s², and last the gripper in m/s².",
    )


class Guards(Section):
    """Timing and thresholds. Each is also a parameter of the driver node."""

    actuation_delay_s: Annotated[float, Within(0, 0.5, "seconds")] = Field(
        default=0.0, description="How far the arm trails a command. Chunks run this early."
    )
    feedback_timeout_s: Silence = Field(default=0.25, description="Fault without valid feedback.")
    status_timeout_s: Annotated[float, Within(0.01, 20, "seconds")] = Field(
        default=1.0, description="Fault without the motors' status."
    )
    chunk_timeout_s: Annotated[float, Within(0, 60, "seconds")] = Field(
        default=2.0, description="The hold latches this long after a chunk runs out."
    )
    max_chunk_age_s: Silence = Field(default=1.0, description="An older stamp is refused.")
    teleop_timeout_s: Silence = Field(
        default=0.25, description="Hold when targets stop for this long."
    )
    max_start_gap_rad: Gap = Field(
        default=MAX_START_GAP_RAD,
        description="A source's first target must be this near the measured pose.",
    )
    max_tracking_error_rad: Gap = Field(
        default=MAX_TRACKING_ERROR_RAD,
        description="Fault when an arm joint is this far from its command.",
    )
    tracking_grace_s: Annotated[float, Within(0, 5, "seconds")] = Field(
        default=TRACKING_GRACE_S, description="How long that error may last."
    )
    home_speed_rad_s: Annotated[float, Within(0.1, 1, "radians per second")] = Field(
        default=0.3, description="Top joint speed of homing and parking."
    )
    home_lift_m: Annotated[float, Within(0, 0.5, "metres")] = Field(
        default=0.1, description="Homing first lifts the tool by this."
    )


class Rig(Section):
    """One bench."""

    format: Literal[1] = Field(default=1, description="Version of this file's format.")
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
    cameras: dict[str, CameraSection] = Field(
        default_factory=dict, description="By the names that the task's config gives them."
    )
    tool_offset_m: Point = Field(
        default=(0.0, 0.0, TOOL_OFFSET_M), description="The guarded point, in the flange's frame."
    )
    table_height_m: Metres = Field(default=0.0, description="The table's z in `base_link`.")
    table_margin_m: Annotated[float, Within(0, 0.5, "metres")] = Field(
        default=0.01, description="The tool stays this far above."
    )
    box: Box = Box()
    home_rad: ArmPose = Field(
        default=tuple(a1.HOME[:6].round(4).tolist()), description="Where episodes start."
    )
    home_opening_m: float = Field(
        default=float(a1.HOME[6]), ge=0, description="The gripper's opening once the arm is home."
    )
    park_rad: ArmPose = Field(
        default=(0.0,) * 6,
        description="Where the arm rests without power. Zeros are the folded pose.",
    )
    limits: JointLimits = JointLimits()
    guards: Guards = Guards()
    tracker: Tracker = Tracker()
    motors: Motors = Motors()
    calibrated: tuple[str, ...] = Field(
        default=(), description="Steps that `tfp calibrate` has done."
    )

    def motion_limits(self) -> Limits:
        """The limits of all seven joints."""
        return Limits(
            a1.JOINT_NAMES,
            np.array([*self.limits.lower_rad, 0.0]),
            np.array([*self.limits.upper_rad, self.gripper.opening_m]),
            np.array(self.limits.velocity),
            np.array(self.limits.acceleration),
        )

    def geometry_digest(self) -> str:
        """Tells whether a running driver has read these bounds and poses."""
        keys = {"tool_offset_m", "table_height_m", "table_margin_m", "box", "home_rad", "park_rad"}
        return f"{zlib.crc32(self.model_dump_json(include={*keys, 'limits'}).encode()):08x}"

    @model_validator(mode="after")
    def _is_consistent(self) -> Rig:
        try:
            limits = self.motion_limits()
        except TfpError as error:
            raise ValueError(str(error)) from error
        poses = {"home": (*self.home_rad, self.home_opening_m), "park": (*self.park_rad, 0.0)}
        for name, pose in poses.items():
            outside = limits.clip(pose) != pose
            if outside.any():
                joint = a1.JOINT_NAMES[int(outside.argmax())]
                raise ValueError(
                    f"the {name} pose has {joint} outside its limits; give radians and metres"
                )
        if self.table_height_m + self.table_margin_m >= self.box.upper_m[2]:
            raise ValueError("the table is above the whole box; give both in metres")
        return self
