"""How a policy meets a Gymnasium environment."""

from __future__ import annotations

from typing import Literal

from pydantic import Field, JsonValue, NonNegativeInt, PositiveInt, field_validator

from tfp_core.config.section import Section


class EnvironmentConfig(Section):
    """A Gymnasium environment whose action is a vector of the task's joints, in their order."""

    id: str = Field(description="The registered name, such as `gym_pusht/PushT-v0`.")
    options: dict[str, JsonValue] = Field({}, description="Arguments of the environment.")
    cameras: dict[str, str] = Field(
        {}, description="Each camera's key in the observation. Default: the camera's name."
    )
    state: tuple[str, ...] = Field(
        min_length=1, description="Keys of the observation that together hold the joints."
    )
    step_s: float = Field(ge=0.001, le=1, description="The time that one step stands for.")
    max_steps: PositiveInt | None = Field(
        None, description="Steps in an episode. Default: as many as `max_duration_s` takes."
    )
    first_seed: NonNegativeInt = Field(
        100_000, description="The first episode's seed. Keep it clear of the demonstrations' own."
    )
    score: Literal["return", "best_reward", "last_reward"] = Field(
        "return", description="An episode's score: the sum of its rewards, the best or the last."
    )
    success: str = Field("is_success", description="The key of `info` that reports success.")

    @field_validator("id")
    @classmethod
    def _names_no_code(cls, name: str) -> str:
        # Gymnasium would import whatever stands before a colon, and checkpoints are passed around.
        if ":" in name:
            raise ValueError(f"'{name}' names a module. Give that to `tfp evaluate --import`")
        return name
