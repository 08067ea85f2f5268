"""Everything in a checkpoint but the weights."""

from __future__ import annotations

from typing import Literal

from pydantic import NonNegativeInt, PositiveFloat, model_validator

from tfp_core.config import Section, TaskConfig

CHECKPOINT_FORMAT = 1

Origin = Literal["simulated", "real", "mixed", "unknown"]


class Statistics(Section):
    """Per-joint normalisation, from the training episodes alone."""

    state_mean: tuple[float, ...]
    state_scale: tuple[PositiveFloat, ...]
    action_mean: tuple[float, ...]
    action_scale: tuple[PositiveFloat, ...]


class CheckpointInfo(Section):
    """The content of checkpoint.json."""

    format: Literal[1] = 1
    config: TaskConfig
    statistics: Statistics
    cadence_s: tuple[PositiveFloat, PositiveFloat]  # the shortest and longest Δ in training
    origin: Origin
    trained_on: tuple[str, ...] = ()  # fingerprints of episodes
    held_out: tuple[str, ...] = ()
    command: str = ""
    step: NonNegativeInt | None = None  # of these weights
    validation_loss: float | None = None  # at that step

    @model_validator(mode="after")
    def _statistics_cover_the_joints(self) -> CheckpointInfo:
        joints = len(self.config.robot.joints)
        for name, values in self.statistics.model_dump().items():
            if len(values) != joints:
                raise ValueError(f"statistics.{name} has {len(values)} values for {joints} joints")
        return self
