"""The parts of a rig that describe Galaxea's software and hardware."""

from __future__ import annotations

from typing import Annotated, Literal

from pydantic import Field

from a1_driver.relay import names
from a1_driver.relay.gate import GateSettings
from tfp_core.config import Section
from tfp_core.config.ranges import Within
from tfp_driver.rig.sections import Gap, Silence

_STROKES_M = {"G1": 0.06, "G2": 0.104}
_POSITION_JUMP = 1 << 3
_COMMAND_TIMEOUT = 1 << 6


class Gripper(Section):
    """The gripper on the flange."""

    model: Literal["G1", "G2"] = Field(
        default="G1", description="Start the vendor's driver for the same."
    )
    stroke_m: Annotated[float, Within(0.001, 0.2, "metres")] | None = Field(
        default=None,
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

    alignment_rad: Annotated[float, Within(0.001, 0.2, "radians")] = Field(
        default=GateSettings.alignment_rad,
        description="Output is first forwarded once it is this near the measured pose.",
    )
    max_gap_rad: Gap = Field(
        default=GateSettings.max_gap_rad,
        description="Output further than this from the target or the arm is never forwarded.",
    )
    max_jump_rad: Gap = Field(
        default=GateSettings.max_jump_rad,
        description="Largest step between outputs, or away from the target, on top of 3 rad/s.",
    )
    timeout_s: Silence = Field(
        default=GateSettings.timeout_s, description="The tracker may be silent for this long."
    )
    max_kp: Annotated[float, Within(1, 2000, "N m/rad")] = Field(
        default=GateSettings.max_kp, description="Largest stiffness, N m/rad."
    )
    max_kd: Annotated[float, Within(0.1, 1000, "N m s/rad")] = Field(
        default=GateSettings.max_kd, description="Largest damping, N m s/rad."
    )
    max_torque_nm: Annotated[float, Within(1, 100, "N m")] = Field(
        default=GateSettings.max_torque_nm, description="Largest feed-forward torque."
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
