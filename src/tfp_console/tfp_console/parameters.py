"""The console's settings. They import no ROS, so that bring-up can check them first."""

from __future__ import annotations

from typing import Literal

from pydantic import Field

from tfp_core.config import Section
from tfp_ros.spec import MAX_SCENE_SEED


class PageSettings(Section):
    """Whether the console is also a page, and where that is served."""

    console: Literal["terminal", "browser"] = Field(
        "terminal",
        description="`browser` also serves the console as a page, and prints its address.",
    )
    console_host: str = Field(
        "127.0.0.1", min_length=1, description="Where the page is served. 0.0.0.0: to the network."
    )
    console_port: int = Field(0, ge=0, le=65535, description="The page's port. 0: any free one.")
    reference: str = Field(
        "", description="A take, or a folder of takes, whose first view cameras are lined up with."
    )


class SessionSettings(Section):
    """How a session of takes goes."""

    takes: int = Field(50, ge=1, description="How many usable takes are wanted, for progress.")
    home_between_takes: bool = Field(
        True, description="On hardware, offer to home after each take. It always waits for a key."
    )
    seed: int = Field(
        -1,
        ge=-1,
        le=MAX_SCENE_SEED,
        description="The simulated scene at launch; each new one adds 1. -1 is random.",
    )
    view: Literal["cameras", "input", "none"] = Field(
        "cameras", description="What the console shows first: `cameras`, `input` or `none`."
    )


class ConsoleParameters(SessionSettings, PageSettings):
    """Parameters of the console node."""

    task: str = Field("tea_steeping", description="A shipped task's name, or a config file.")
    output: str = Field("data", min_length=1, description="The recorder's folder.")
    simulated: bool = Field(False, description="Each take starts with a new simulated scene.")
    mode: Literal["record", "trials", "robot"] = Field(
        "record", description="What the graph does. Only `record` draws on the terminal."
    )
    checkpoint: str = Field("", description="In trials, the policy whose input is shown.")
    cameras: tuple[str, ...] = Field((), description="With no task, the rig's cameras by name.")
