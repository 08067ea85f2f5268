"""What the suite knows of an arm: its joints, limits, grippers, tools and home pose."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tfp_core.arm.urdf import Joint, Urdf
from tfp_core.errors import TfpError
from tfp_core.motion import Limits
from tfp_core.motion.cadence import NEVER_A_STALL_S
from tfp_core.plugins import ARMS

# A URDF gives no acceleration, so these are cautious.
DEFAULT_ACCELERATION_RAD_S2 = 4.0
DEFAULT_ACCELERATION_M_S2 = 0.5
# A continuous joint has no bounds, and need not state a speed.
UNBOUNDED_RAD = 1000.0
DEFAULT_SPEED_RAD_S = 1.0
# Guards are stated in radians. For a prismatic joint, this many metres count as one radian.
METRES_PER_RAD = 0.2
MAX_STEP_RAD = 0.045  # Between two commands, however late the second is.
# A URDF often states the motor's top speed, at which even a punctual step would be too long.
MAX_SPEED_RAD_S = round(MAX_STEP_RAD / NEVER_A_STALL_S, 6)

Point = tuple[float, float, float]


@dataclass(frozen=True)
class Gripper:
    """A joint that grasps, with its positions when closed and open, as an angle or a length."""

    joint: str
    closed: float
    open: float


@dataclass(frozen=True)
class Tool:
    """The point that guards watch and teleoperation steers, and where the tool points.

    Both are given in the frame of `link`.
    """

    link: str
    offset_m: Point = (0.0, 0.0, 0.0)
    axis: Point = (0.0, 0.0, 1.0)


@dataclass(frozen=True, eq=False)
class Arm:
    """One arm, or two that share a list of joints.

    Every vector of joints is in the order of `joint_names`: the arm's joints, then the grippers.
    """

    urdf: Urdf
    limits: Limits
    tools: tuple[Tool, ...]
    grippers: tuple[Gripper, ...] = ()
    home: NDArray[np.float64] | None = None

    def __post_init__(self) -> None:
        if self.dof < 1:
            raise TfpError(f"{self.urdf.source}: an arm needs a joint besides its grippers.")
        if self.joint_names[self.dof :] != tuple(gripper.joint for gripper in self.grippers):
            raise TfpError(f"The grippers must come last in {list(self.joint_names)}.")
        for name in self.joint_names:
            self.urdf.independent(name)
        for tool in self.tools:
            self.urdf.chain(tool.link)
        if self.home is not None:
            object.__setattr__(self, "home", self.checked_pose(self.home, "home"))

    @classmethod
    def from_urdf(
        cls,
        urdf: Urdf,
        joints: Sequence[str] | None = None,
        grippers: Sequence[str | Gripper] = (),
        tools: Sequence[Tool] = (),
        home: ArrayLike | None = None,
    ) -> Arm:
        """The arm that moves `joints`, or else every joint of the URDF that is not a gripper.

        A gripper that is given by name is closed at its lower limit. Without `tools`, each branch
        of the arm has one at the link that its last joint moves. No speed is over
        `MAX_SPEED_RAD_S`.
        """
        jaws = tuple(_gripper(urdf, given) for given in grippers)
        jaw_names = [gripper.joint for gripper in jaws]
        given = urdf.independent_joints() if joints is None else joints
        moving = [urdf.independent(name) for name in given if name not in jaw_names]
        if not moving:
            raise TfpError(f"{urdf.source}: an arm needs a joint besides its grippers.")
        commanded = [*moving, *map(urdf.independent, jaw_names)]
        bounds = np.array([_bounds(urdf, joint) for joint in commanded])
        return cls(
            urdf=urdf,
            limits=Limits(tuple(joint.name for joint in commanded), *bounds.T),
            tools=tuple(tools) or _branch_ends(urdf, moving),
            grippers=jaws,
            home=None if home is None else np.asarray(home, np.float64),
        )

    @property
    def name(self) -> str:
        return self.urdf.name

    @property
    def joint_names(self) -> tuple[str, ...]:
        return self.limits.joint_names

    @property
    def dof(self) -> int:
        """The number of joints that are not grippers."""
        return len(self.joint_names) - len(self.grippers)

    @property
    def arm_joint_names(self) -> tuple[str, ...]:
        return self.joint_names[: self.dof]

    @property
    def kinds(self) -> tuple[str, ...]:
        """For each joint: revolute, continuous or prismatic."""
        return tuple(self.urdf.joints[name].kind for name in self.joint_names)

    @cached_property
    def scales(self) -> NDArray[np.float64]:
        """For each joint, what a guard's radian is in that joint's own unit."""
        return np.array([METRES_PER_RAD if kind == "prismatic" else 1.0 for kind in self.kinds])

    @property
    def units(self) -> tuple[str, ...]:
        """For each joint: rad or m."""
        return tuple("m" if kind == "prismatic" else "rad" for kind in self.kinds)

    def widest_gap(self, gaps: ArrayLike) -> tuple[int, float]:
        """The arm joint whose gap is the largest by `scales`, and that gap in radians."""
        gaps_rad = np.abs(np.asarray(gaps)[: self.dof]) / self.scales[: self.dof]
        return int(gaps_rad.argmax()), float(gaps_rad.max())

    def checked_pose(self, pose: ArrayLike, name: str) -> NDArray[np.float64]:
        """`pose` as a read-only array, if it has a value within the limits for every joint."""
        values = np.array(pose, np.float64)
        if values.shape != self.limits.lower.shape:
            raise TfpError(f"The {name} pose needs a value for each of {list(self.joint_names)}.")
        outside = self.limits.clip(values) != values
        if outside.any():
            raise TfpError(
                f"The {name} pose has {self.joint_names[int(outside.argmax())]} outside its "
                "limits. Give radians and metres."
            )
        values.setflags(write=False)
        return values


def load_arm(name: str) -> Arm:
    """The arm that an installed package offers under `name` in the group `tfp.arms`."""
    arm = ARMS.load(name)
    if not isinstance(arm, Arm):
        raise TfpError(f"The plug-in for the arm '{name}' must name an Arm, but names {arm!r}.")
    return arm


def _bounds(urdf: Urdf, joint: Joint) -> tuple[float, float, float, float]:
    """The joint's lower and upper bound, speed and acceleration."""
    sliding = joint.kind == "prismatic"
    acceleration = DEFAULT_ACCELERATION_M_S2 if sliding else DEFAULT_ACCELERATION_RAD_S2
    top_speed = round(MAX_SPEED_RAD_S * (METRES_PER_RAD if sliding else 1.0), 6)
    if joint.kind == "continuous":
        speed = min(joint.velocity or DEFAULT_SPEED_RAD_S, top_speed)
        return -UNBOUNDED_RAD, UNBOUNDED_RAD, speed, acceleration
    if joint.lower is None or joint.upper is None or joint.lower >= joint.upper:
        raise TfpError(
            f"{urdf.source}: joint '{joint.name}' needs a <limit> whose lower is below its upper."
        )
    if joint.velocity is None or joint.velocity <= 0:
        raise TfpError(f"{urdf.source}: joint '{joint.name}' needs a <limit> velocity above zero.")
    return joint.lower, joint.upper, min(joint.velocity, top_speed), acceleration


def _gripper(urdf: Urdf, given: str | Gripper) -> Gripper:
    if isinstance(given, Gripper):
        return given
    lower, upper, _, _ = _bounds(urdf, urdf.independent(given))
    return Gripper(given, closed=lower, open=upper)


def _branch_ends(urdf: Urdf, joints: Sequence[Joint]) -> tuple[Tool, ...]:
    passed = {above.name for joint in joints for above in urdf.chain(joint.parent)}
    return tuple(Tool(joint.child) for joint in joints if joint.name not in passed)
