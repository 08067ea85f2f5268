"""The rig's `ros2_control` section: where feedback comes from, and who commands which joint."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Annotated

from pydantic import AfterValidator, Field, model_validator

from tfp_core.arm import Arm
from tfp_core.config import Section
from tfp_core.errors import TfpError, suggest
from tfp_driver.rig import Rig

TRAJECTORY = "trajectory"
POSITIONS = "positions"
JOINT_COMMANDS = "joint_commands"
GRIPPER = "gripper"
PARALLEL_GRIPPER = "parallel_gripper"
TOPIC_KINDS = (TRAJECTORY, POSITIONS, JOINT_COMMANDS)
ACTION_KINDS = (GRIPPER, PARALLEL_GRIPPER)
KINDS = (*TOPIC_KINDS, *ACTION_KINDS)


def checked_name(name: str) -> str:
    if not re.fullmatch(r"/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*", name, re.ASCII):
        raise ValueError(f"'{name}' is not a ROS name; use letters, digits, '_' and '/'")
    return name


RosName = Annotated[str, AfterValidator(checked_name)]


def resolve(name: str, namespace: str) -> str:
    """The absolute form of `name` in `namespace`."""
    if name.startswith("/"):
        return name
    return "/" + f"{namespace.strip('/')}/{name}".lstrip("/")


@dataclass(frozen=True)
class Route:
    """One controller: its kind, its topic or action, and its joints in the controller's order."""

    kind: str
    name: str
    joints: tuple[str, ...]
    max_effort: float = 0.0


class _Outputs(Section):
    trajectory: RosName | None = Field(
        default=None, description="The JointTrajectory topic of a joint_trajectory_controller."
    )
    positions: RosName | None = Field(
        default=None, description="The Float64MultiArray topic of a forward position controller."
    )
    joint_commands: RosName | None = Field(
        default=None, description="A JointState topic that takes positions by name."
    )
    gripper: RosName | None = Field(default=None, description="A GripperCommand action.")
    parallel_gripper: RosName | None = Field(
        default=None, description="A ParallelGripperCommand action."
    )
    max_effort: float = Field(
        default=0.0, ge=0, description="Of a gripper's goals, in N or Nm. 0 states none."
    )

    def _given(self, kinds: tuple[str, ...]) -> list[str]:
        return [kind for kind in kinds if getattr(self, kind) is not None]

    def _route(self, kind: str, joints: tuple[str, ...]) -> Route:
        return Route(kind, getattr(self, kind), joints, self.max_effort)


class ControllerSection(_Outputs):
    """One of several controllers."""

    joints: tuple[str, ...] = Field(min_length=1, description="As in the controller's parameter.")

    @model_validator(mode="after")
    def _has_one_output(self) -> ControllerSection:
        if len(self._given(KINDS)) != 1:
            raise ValueError(f"a controller needs exactly one of {', '.join(KINDS)}")
        if self._given(ACTION_KINDS) and len(self.joints) != 1:
            raise ValueError("a gripper's action moves exactly one joint")
        return self

    @property
    def route(self) -> Route:
        return self._route(self._given(KINDS)[0], self.joints)


class Ros2Control(_Outputs):
    """The robot's topics and actions. An output given here takes the joints that are left over."""

    joint_states: RosName | tuple[RosName, ...] = Field(
        default="/joint_states", description="The robot's JointState topic, or a list of them."
    )
    controllers: tuple[ControllerSection, ...] = Field(
        default=(), description="Controllers that name their own joints, as for two arms."
    )

    @model_validator(mode="after")
    def _is_unambiguous(self) -> Ros2Control:
        if not self.feedback_topics:
            raise ValueError("joint_states needs a topic")
        for kinds in (TOPIC_KINDS, ACTION_KINDS):
            if len(given := self._given(kinds)) > 1:
                raise ValueError(f"give only one of {' and '.join(given)}, or list `controllers`")
        names = [name for _, name in self.outputs()]
        for name in names:
            if name in self.feedback_topics:
                raise ValueError(f"{name} cannot carry both feedback and commands")
            if names.count(name) > 1:
                raise ValueError(f"{name} is listed twice; give it all of its joints at once")
        return self

    @property
    def feedback_topics(self) -> tuple[str, ...]:
        topics = self.joint_states
        return (topics,) if isinstance(topics, str) else topics

    def outputs(self) -> list[tuple[str, str]]:
        """The kind and the name of each topic or action that takes commands."""
        sections = (self, *self.controllers)
        return [(kind, getattr(each, kind)) for each in sections for kind in each._given(KINDS)]

    def routes(self, arm: Arm) -> tuple[Route, ...]:
        """The controllers, which command each of the arm's joints exactly once."""
        routes = [controller.route for controller in self.controllers]
        for kind in self._given(ACTION_KINDS):
            if len(arm.grippers) != 1:
                raise TfpError(
                    f"ros2_control.{kind} needs an arm with one gripper, but this one has "
                    f"{len(arm.grippers)}; name it in arm.grippers, or list `controllers`."
                )
            routes.append(self._route(kind, (arm.grippers[0].joint,)))
        taken = [joint for route in routes for joint in route.joints]
        for joint in taken:
            if joint not in arm.joint_names:
                advice = suggest(joint, arm.joint_names)
                raise TfpError(f"ros2_control names '{joint}', which the arm lacks. {advice}")
            if taken.count(joint) > 1:
                raise TfpError(f"ros2_control commands '{joint}' twice; give it one controller.")
        left = tuple(joint for joint in arm.joint_names if joint not in taken)
        for kind in self._given(TOPIC_KINDS):
            if not left:
                raise TfpError(f"`controllers` leaves no joint for ros2_control.{kind}.")
            return (self._route(kind, left), *routes)
        if left:
            raise TfpError(
                f"No controller commands {', '.join(left)}; give ros2_control one of "
                f"{', '.join(TOPIC_KINDS)}, or draft the rig with `tfp draft-rig`."
            )
        return tuple(routes)


class Ros2ControlRig(Rig):
    """A rig with `link: ros2_control`."""

    ros2_control: Ros2Control = Ros2Control()

    def fit(self, arm: Arm) -> Arm:
        self.ros2_control.routes(arm)
        return super().fit(arm)

    def reads(self, topic: str, namespace: str) -> bool:
        topics = self.ros2_control.feedback_topics
        return resolve(topic, namespace) in {resolve(each, namespace) for each in topics}
