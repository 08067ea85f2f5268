"""The console's settings. They import no ROS, so that bring-up can check them first."""

from __future__ import annotations

from typing import Literal

from pydantic import Field

from tfp_core.config import Section


class SessionSettings(Section):
    """How a session of takes goes."""

    takes: int = Field(50, ge=1, description="How many takes are wanted. Only shown as progress.")
    home_between_takes: bool = Field(
        True, description="On hardware, offer to home after each take. It always waits for a key."
    )
    seed: int = Field(
        -1, ge=-1, description="The simulated scene at launch; each new one adds 1. -1 is random."
    )
    view: Literal["cameras", "input", "none"] = Field(
        "cameras", description="What the console shows first: `cameras`, `input` or `none`."
    )


class ConsoleParameters(SessionSettings):
    """Parameters of the console node."""

    task: str = Field("tea_steeping", description="A shipped task's name, or a config file.")
    output: str = Field("data", min_length=1, description="The recorder's folder.")
    simulated: bool = Field(False, description="Each take starts with a new simulated scene.")
