"""What a task observes and commands."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, JsonValue, field_validator, model_validator

from tfp_core.config.environment import EnvironmentConfig
from tfp_core.config.goals import MAX_GOALS, Goal, GoalName, GoalRange, Hold
from tfp_core.config.model import ModelConfig
from tfp_core.config.ranges import Within
from tfp_core.config.section import Section
from tfp_core.config.training import TrainingConfig
from tfp_core.errors import suggest

CONFIG_FORMAT = 1


def _relative_topic(name: str) -> str:
    relative = name.strip().lstrip("/")
    if not re.fullmatch(r"[A-Za-z_]\w*(/[A-Za-z_]\w*)*", relative, re.ASCII):
        raise ValueError(f"'{name}' is not a ROS topic name")
    return relative


def _plain_name(name: str) -> str:
    # Names become folder names and tensor keys.
    if not re.fullmatch(r"\w[\w-]{0,99}", name, re.ASCII):
        raise ValueError(f"'{name}' may hold only letters a to z, digits, '_' and '-'")
    return name


def _require_unique(what: str, names: Sequence[str]) -> None:
    for name in names:
        if names.count(name) > 1:
            raise ValueError(f"{what} '{name}' is listed twice")


Topic = Annotated[str, AfterValidator(_relative_topic)]
Name = Annotated[str, AfterValidator(_plain_name)]
Fraction = Annotated[float, Field(ge=0, le=1)]
Pixels = Annotated[int, Field(ge=24, le=1024)]
StampOffset = Annotated[float, Field(ge=-10, le=10)]


class CameraConfig(Section):
    """One camera and how its frames become network input."""

    name: Name = Field(description="Short name, unique in the task.")
    topic: Topic = Field(description="Image topic.")
    compressed: bool = Field(False, description="Live, the topic is a `CompressedImage`.")
    crop: tuple[Fraction, Fraction, Fraction, Fraction] = Field(
        (0.0, 0.0, 1.0, 1.0), description="Left, top, right, bottom, as fractions of the frame."
    )
    size: tuple[Pixels, Pixels] = Field((96, 96), description="Width and height after resizing.")
    bits: int | None = Field(
        None, ge=8, le=16, description="How many low bits of its 16-bit samples the camera uses."
    )
    stamp_offset_s: StampOffset = Field(
        0.0, description="How much later than its capture a frame is stamped. It is subtracted."
    )

    @model_validator(mode="after")
    def _crop_has_area(self) -> CameraConfig:
        left, top, right, bottom = self.crop
        if left >= right or top >= bottom:
            raise ValueError(f"crop {list(self.crop)} is empty; give left, top, right, bottom")
        return self


class CommandsConfig(Section):
    """How recorded commands become labels, which have the unit and the clock of the states."""

    joints: dict[Topic, tuple[str, ...]] = Field(
        {}, description="By action topic, the joints that its values stand for, in their order."
    )
    scale: dict[str, float] = Field({}, description="By joint, a factor for its commands.")
    offset: dict[str, float] = Field({}, description="By joint, what is added after the factor.")
    stamp_offset_s: StampOffset = Field(
        0.0, description="How much later than it was given a command is stamped. It is subtracted."
    )
    are_positions: bool = Field(
        True, description="If not, as with steps of a pose, the joints need not follow them."
    )

    def __hash__(self) -> int:  # keeps a whole config hashable
        return hash(tuple(frozenset(part.items()) for part in (self.joints, self.scale)))


class RobotConfig(Section):
    """The joints that the policy sees and commands."""

    joints: tuple[str, ...] = Field(min_length=1, description="Joint names, in the policy's order.")
    state_topics: tuple[Topic, ...] = Field(
        ("joint_states",), min_length=1, description="`JointState` topics that hold the joints."
    )
    action_source: Literal["commands", "future_states"] = Field(
        "commands", description="Label from `action_topics`, or from where the joints went."
    )
    action_topics: tuple[Topic, ...] = Field(
        ("joint_commands",),
        min_length=1,
        description="Commands, as `JointState`, `JointTrajectory` or floats from `std_msgs`.",
    )
    commands: CommandsConfig = CommandsConfig()

    @model_validator(mode="after")
    def _joints_are_unique(self) -> RobotConfig:
        _require_unique("joint", self.joints)
        return self

    @model_validator(mode="after")
    def _commands_name_what_exists(self) -> RobotConfig:
        rules = self.commands
        for key, what, names, known in (
            ("scale", "joints", rules.scale, self.joints),
            ("offset", "joints", rules.offset, self.joints),
            ("joints", "action_topics", rules.joints, self.action_topics),
        ):
            for name in names:
                if name not in known:
                    raise ValueError(
                        f"commands.{key}: '{name}' is not in robot.{what}. {suggest(name, known)}"
                    )
        # Other names are allowed: they stand for values that the policy does not use.
        listed = [name for names in rules.joints.values() for name in names]
        _require_unique("commands.joints: joint", [name for name in listed if name in self.joints])
        if 0 in rules.scale.values():
            raise ValueError("commands.scale: a factor of 0 would erase a joint's commands")
        return self


class ObservationConfig(Section):
    """How streams pair into observations."""

    query_period_s: float = Field(0.1, gt=0, le=1, description="Time between policy queries.")
    max_skew_s: Annotated[float, Within(0.0001, 10, "seconds")] = Field(
        0.2, description="How much older than the reference frame another stream may be."
    )


class TaskConfig(Section):
    """Everything that recording, training and running need to know about one task."""

    format: Literal[1] = Field(1, description="Version of this file's format.")
    name: Name = Field(description="The task's name.")
    instruction: str = Field("", description="The task in words.")
    scene: str | None = Field(None, description="Simulator scene, if the task has one.")
    scene_options: dict[str, JsonValue] = Field(
        {}, description="Settings of a plug-in's scene, which the scene itself checks."
    )
    environment: EnvironmentConfig | None = Field(
        None, description="A Gymnasium environment that `tfp evaluate` scores the policy in."
    )
    max_duration_s: Annotated[float, Within(0.01, 3600, "seconds")] = Field(
        20.0, description="An episode ends after this long."
    )
    holds_s: tuple[Hold, ...] = Field(
        (), description="The task's timed intervals, in order: seconds, or the name of a goal."
    )
    hold_tolerance_s: Annotated[float, Within(0.001, 60, "seconds")] = Field(
        0.5, description="Allowed error of each timed interval."
    )
    robot: RobotConfig
    cameras: tuple[CameraConfig, ...] = Field(
        min_length=1, description="The first is the reference camera, whose stamps are the clock."
    )
    observation: ObservationConfig = ObservationConfig()
    model: ModelConfig = Field(default_factory=ModelConfig)
    training: TrainingConfig = TrainingConfig()
    goals: dict[GoalName, GoalRange] = Field(
        {}, max_length=MAX_GOALS, description="Numbers that each episode is given, with ranges."
    )

    @field_validator("goals", mode="before")
    @classmethod
    def _null_removes_inherited_goals(cls, given: Any) -> Any:
        if isinstance(given, dict):
            return {name: bounds for name, bounds in given.items() if bounds is not None}
        return {} if given is None else given

    @model_validator(mode="after")
    def _holds_are_known(self) -> TaskConfig:
        for name in self.hold_goals:
            if name not in self.goals:
                raise ValueError(
                    f"holds_s: '{name}' is neither a number nor in goals. "
                    f"Declare its range, as in goals: {{{name}: [2, 30]}}"
                )
            if self.goals[name][0] <= 0:
                raise ValueError(f"goals.{name}: is a hold, so its lowest must be greater than 0")
        if self.model.countdown and not (self.holds_s and self.model.memory.output_width):
            raise ValueError("model.countdown needs holds_s, and a memory to read the time from")
        return self

    @model_validator(mode="after")
    def _streams_are_unique(self) -> TaskConfig:
        _require_unique("camera", [camera.name for camera in self.cameras])
        _require_unique("topic", self.observation_topics)
        return self

    def __hash__(self) -> int:  # which the dict of `scene_options` would otherwise prevent
        return hash((self.name, self.scene, self.robot, self.cameras))

    @property
    def hold_goals(self) -> tuple[str, ...]:
        """The goals that are lengths of holds."""
        return tuple(dict.fromkeys(hold for hold in self.holds_s if isinstance(hold, str)))

    def holds_for(self, goal: Goal | None = None) -> tuple[float, ...]:
        """The holds in seconds. One whose goal is not given is at its longest."""
        values = {**{name: bounds[1] for name, bounds in self.goals.items()}, **(goal or {})}
        return tuple(values[hold] if isinstance(hold, str) else hold for hold in self.holds_s)

    @property
    def command_rules(self) -> CommandsConfig:
        """`robot.commands`. A simulator in lockstep defines its own actions, such as steps."""
        rules = self.robot.commands
        if self.model.lockstep and "are_positions" not in rules.model_fields_set:
            return rules.model_copy(update={"are_positions": False})
        return rules

    @property
    def observation_topics(self) -> tuple[str, ...]:
        """Every topic that an observation draws on, the reference camera first."""
        return (*(camera.topic for camera in self.cameras), *self.robot.state_topics)
