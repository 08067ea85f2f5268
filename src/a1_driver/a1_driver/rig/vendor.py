"""The parts of a rig that describe Galaxea's software and hardware."""

from __future__ import annotations

from typing import Literal

from pydantic import Field

from a1_driver.relay import names
from a1_driver.relay.gate import GateSettings
from tfp_core.config import Section

_STROKES_M = {"G1": 0.06, "G2": 0.104}
_POSITION_JUMP = 1 << 3
_COMMAND_TIMEOUT = 1 << 6


class Gripper(Section):
    """The gripper on the flange."""

    model: Literal["G1", "G2"] = Field(
        default="G1", description="Start the vendor's driver for the same."
    )
    stroke_m: float | None = Field(
        default=None,
        gt=0,
        le=0.2,
        description="Full opening. Unset: 0.06 for a G1, 0.104 for a G2.",
    )

    @property
    def opening_m(self) -> float:
        return self.stroke_m or _STROKES_M[self.model]


class Motors(Section):
    """Status bits that are no fault. Every other bit latches one."""

    ignored_arm_bits: int = Field(
        default=_COMMAND_TIMEOUT, ge=0, description="Mask for the six arm motors. 64 means idle."
    )
    ignored_gripper_bits: int | None = Field(
        default=None, ge=0, description="Mask for the gripper. Unset: 64, and for a G2 also 8."
    )

    def ignored(self, gripper: Gripper) -> tuple[int, ...]:
        """One mask for each motor."""
        usual = _COMMAND_TIMEOUT | (_POSITION_JUMP if gripper.model == "G2" else 0)
        chosen = self.ignored_gripper_bits
        return (*[self.ignored_arm_bits] * 6, usual if chosen is None else chosen)


class Tracker(Section):
    """What the output of the vendor's joint tracker must satisfy to reach the motors."""

    alignment_rad: float = Field(
        default=GateSettings.alignment_rad,
        gt=0,
        le=0.2,
        description="Output is first forwarded once it is this near the measured pose.",
    )
    max_gap_rad: float = Field(
        default=GateSettings.max_gap_rad,
        gt=0,
        le=1,
        description="Output further than this from the target or the arm is never forwarded.",
    )
    max_jump_rad: float = Field(
        default=GateSettings.max_jump_rad,
        gt=0,
        le=1,
        description="Largest step between outputs, on top of 3 rad/s for the time between them.",
    )
    timeout_s: float = Field(
        default=GateSettings.timeout_s, gt=0, description="The tracker may be silent for this long."
    )
    max_kp: float = Field(
        default=GateSettings.max_kp, gt=0, description="Largest stiffness, N m/rad."
    )
    max_kd: float = Field(
        default=GateSettings.max_kd, gt=0, description="Largest damping, N m s/rad."
    )
    max_torque_nm: float = Field(
        default=GateSettings.max_torque_nm, gt=0, description="Largest feed-forward torque."
    )


class Ros1(Section):
    """For `link: ros1`. The relay's own flags name the ROS 1 topics."""

    socket: str = Field(default=names.SOCKET, min_length=1, description="The relay's Unix socket.")


class Ros2(Section):
    """For `link: ros2`: the vendor's topics."""

    joint_states: str = Field(default=names.TOPICS["joint_states"], description="From the arm.")
    gripper_stroke: str = Field(default=names.TOPICS["gripper_stroke"], description="From the arm.")
    arm_status: str = Field(default=names.TOPICS["arm_status"], description="From the arm.")
    tracker_target: str = Field(
        default=names.TOPICS["tracker_target"], description="To the tracker."
    )
    tracker_output: str = Field(
        default=names.TOPICS["tracker_output"],
        description="From the tracker. Remap its output to this.",
    )
    arm_command: str = Field(default=names.TOPICS["arm_command"], description="To the arm.")
    gripper_command: str = Field(default=names.TOPICS["gripper_command"], description="To the arm.")
