"""The rig's box, joint limits and guards."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from tfp_core.arm import Arm
from tfp_core.arm.arm import MAX_SPEED_RAD_S, MAX_STEP_RAD
from tfp_core.arm.guards import MAX_START_GAP_RAD, MAX_TRACKING_ERROR_RAD, TRACKING_GRACE_S
from tfp_core.config import Section
from tfp_core.config.ranges import Within
from tfp_core.errors import TfpError
from tfp_core.motion import Limits

Silence = Annotated[float, Within(0.01, 10, "seconds")]
Gap = Annotated[float, Within(0.005, 1, "radians")]
Metres = Annotated[float, Within(-5, 5, "metres")]
Point = tuple[Metres, Metres, Metres]

ACCELERATIONS = {
    "rad": Within(0.1, 80, "radians per second²"),
    "m": Within(0.01, 20, "metres per second²"),
}
# People round a URDF's 3.14159 up as well as down.
_ROUNDING = 1e-3


class Box(Section):
    """Where the tool may be, in the URDF's root link."""

    lower_m: Point = Field(description="Smallest x, y, z.")
    upper_m: Point = Field(description="Largest x, y, z.")

    @model_validator(mode="after")
    def _has_volume(self) -> Box:
        if any(low >= high for low, high in zip(self.lower_m, self.upper_m, strict=True)):
            raise ValueError("each of lower_m must be below its upper_m")
        return self


def per_joint(arm: Arm, given: Sequence[float], key: str) -> NDArray[np.float64]:
    """`given` as an array, if it has a value for each arm joint, with or without the grippers."""
    if len(given) not in (arm.dof, len(arm.joint_names)):
        jaws = f", and may go on to {list(arm.joint_names[arm.dof :])}" if arm.grippers else ""
        raise TfpError(
            f"{key} has {len(given)} values, but needs one for each of "
            f"{list(arm.arm_joint_names)}{jaws}."
        )
    return np.array(given, np.float64)


class JointLimits(Section):
    """Bounds on every command, in the order of the joints. Unset, they are the arm's own."""

    lower_rad: tuple[float, ...] | None = Field(
        default=None, description="Not below the URDF's. Metres for a prismatic joint."
    )
    upper_rad: tuple[float, ...] | None = Field(
        default=None, description="Not above the URDF's. Metres for a prismatic joint."
    )
    velocity: tuple[float, ...] | None = Field(
        default=None, description="rad/s or m/s. Not above the URDF's, nor 3 rad/s or 0.6 m/s."
    )
    acceleration: tuple[float, ...] | None = Field(
        default=None, description="rad/s² or m/s². A URDF has none, so unset it is 4 or 0.5."
    )

    def applied_to(self, arm: Arm) -> Limits:
        """The limits of `arm` as this section changes them."""
        own = arm.limits
        columns = {
            "lower_rad": own.lower.copy(),
            "upper_rad": own.upper.copy(),
            "velocity": np.minimum(own.velocity, MAX_SPEED_RAD_S * arm.scales),
            "acceleration": own.acceleration.copy(),
        }
        for key, column in columns.items():
            if (given := getattr(self, key)) is None:
                continue
            column[: len(given)] = per_joint(arm, given, f"limits.{key}")
            for joint, value in enumerate(given):
                try:
                    column[joint] = _checked(arm, joint, key, value)
                except ValueError as error:
                    raise TfpError(f"limits.{key}: {arm.joint_names[joint]} {error}.") from error
        return Limits(arm.joint_names, *columns.values())


def _checked(arm: Arm, joint: int, key: str, value: float) -> float:
    if key == "acceleration":
        return ACCELERATIONS[arm.units[joint]].check(value)
    unit = "metres" if arm.units[joint] == "m" else "radians"
    if key == "velocity":
        stated = arm.urdf.joints[arm.joint_names[joint]].velocity or np.inf
        top_speed = round(MAX_SPEED_RAD_S * arm.scales[joint], 6)
        try:
            return Within(0.001, min(stated, top_speed), f"{unit} per second").check(value)
        except ValueError as error:
            step = f"{MAX_STEP_RAD * arm.scales[joint]:g} {arm.units[joint]}"
            reason = "its URDF allows" if stated < top_speed else f"steps of {step} allow"
            raise ValueError(f"{error}; {reason} no more") from error
    lower = arm.limits.lower[joint]
    upper = arm.limits.upper[joint]
    nearest = float(np.clip(value, lower, upper))
    return nearest if abs(nearest - value) < _ROUNDING else Within(lower, upper, unit).check(value)


class Guards(Section):
    """Timing and thresholds. Each is also a parameter of the driver node."""

    actuation_delay_s: Annotated[float, Within(0, 0.5, "seconds")] = Field(
        default=0.0, description="How far the arm trails a command. Chunks run this early."
    )
    feedback_timeout_s: Silence = Field(default=0.25, description="Fault without valid feedback.")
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
