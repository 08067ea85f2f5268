"""What a task observes and commands."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, model_validator

from tfp_core.config.model import ModelConfig
from tfp_core.config.section import Section
from tfp_core.config.training import TrainingConfig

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


class CameraConfig(Section):
    """One camera and how its frames become network input."""

    name: Name = Field(description="Short name, unique in the task.")
    topic: Topic = Field(description="Image topic.")
    compressed: bool = Field(False, description="Live, the topic is a `CompressedImage`.")
    crop: tuple[Fraction, Fraction, Fraction, Fraction] = Field(
        (0.0, 0.0, 1.0, 1.0), description="Left, top, right, bottom, as fractions of the frame."
    )
    size: tuple[Pixels, Pixels] = Field((96, 96), description="Width and height after resizing.")

    @model_validator(mode="after")
    def _crop_has_area(self) -> CameraConfig:
        left, top, right, bottom = self.crop
        if left >= right or top >= bottom:
            raise ValueError(f"crop {list(self.crop)} is empty; give left, top, right, bottom")
        return self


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
        ("joint_commands",), min_length=1, description="`JointState` topics of commands."
    )

    @model_validator(mode="after")
    def _joints_are_unique(self) -> RobotConfig:
        _require_unique("joint", self.joints)
        return self


class ObservationConfig(Section):
    """How streams pair into observations."""

    query_period_s: float = Field(0.1, gt=0, le=1, description="Time between policy queries.")
    max_skew_s: float = Field(
        0.2, gt=0, description="How much older than the reference frame another stream may be."
    )


class TaskConfig(Section):
    """Everything that recording, training and running need to know about one task."""

    format: Literal[1] = Field(1, description="Version of this file's format.")
    name: Name = Field(description="The task's name.")
    instruction: str = Field("", description="The task in words.")
    scene: str | None = Field(None, description="Simulator scene, if the task has one.")
    max_duration_s: float = Field(20.0, gt=0, description="An episode ends after this long.")
    holds_s: tuple[Annotated[float, Field(gt=0)], ...] = Field(
        (), description="The task's timed intervals, in order."
    )
    hold_tolerance_s: float = Field(0.5, gt=0, description="Allowed error of each timed interval.")
    robot: RobotConfig
    cameras: tuple[CameraConfig, ...] = Field(
        min_length=1, description="The first is the reference camera, whose stamps are the clock."
    )
    observation: ObservationConfig = ObservationConfig()
    model: ModelConfig = ModelConfig()
    training: TrainingConfig = TrainingConfig()

    @model_validator(mode="after")
    def _streams_are_unique(self) -> TaskConfig:
        _require_unique("camera", [camera.name for camera in self.cameras])
        _require_unique("topic", self.observation_topics)
        return self

    @property
    def observation_topics(self) -> tuple[str, ...]:
        """Every topic that an observation draws on, the reference camera first."""
        return (*(camera.topic for camera in self.cameras), *self.robot.state_topics)
