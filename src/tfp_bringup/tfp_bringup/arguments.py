"""The arguments of the launch files."""

from __future__ import annotations

from typing import Literal

from pydantic import Field

from tfp_console.parameters import PageSettings, SessionSettings
from tfp_core.config import Section
from tfp_recorder.parameters import StorageSettings, TeleopSettings
from tfp_ros.inference import InferenceSettings
from tfp_ros.spec import MAX_SCENE_SEED


class SimulatorSettings(Section):
    """The arguments that are parameters of the simulator."""

    speed: float = Field(1.0, gt=0, description="Simulated seconds per real second.")
    camera_rate_hz: float = Field(30.0, gt=0, description="Rate of the simulated cameras.")
    frame_drop_probability: float = Field(
        0.0, ge=0, le=1, description="A fault to try: the share of simulated frames that is lost."
    )
    frame_delay_s: float = Field(
        0.0, ge=0, description="A fault to try: frames arrive this late, and so do their chunks."
    )
    busy_cores: int = Field(0, ge=0, description="A fault to try: competing processes that spin.")


class RobotChoice(Section):
    """Which robot runs, and for which task."""

    task: str = Field("tea_steeping", description="A shipped task's name, or a config file.")
    robot: Literal["sim", "real", "a1"] = Field(
        "sim", description="`sim`, or `real` for the rig's arm. `a1` is `real` with an A1's rig."
    )
    rig: str = Field("", description="The file that describes the robot. A real one needs it.")

    @property
    def simulated(self) -> bool:
        return self.robot == "sim"


class RobotArguments(PageSettings, RobotChoice, SimulatorSettings):
    """robot.launch.py: the arm and cameras alone."""

    task: str = Field(
        "", description="A task's name or config file. Default: tea_steeping, or none with `real`."
    )


class _RecordSettings(RobotChoice):
    output: str = Field("", description="The folder for the takes. Default: data/TASK.")
    goal: str = Field("", description="Values such as hold_s=7.5. Default: drawn for each take.")
    speed: float = Field(
        1.0, gt=0, description="Simulated seconds per real second. Less makes driving easier."
    )


class RecordArguments(
    PageSettings, StorageSettings, TeleopSettings, SessionSettings, _RecordSettings
):
    """record.launch.py: the robot, teleoperation, the recorder and the console."""


class TaskArguments(TeleopSettings, RobotArguments, InferenceSettings):
    """A task's launch file: the robot, the policy, the recorder and the episode manager."""

    task: str = Field("", description="A config file to use in place of this task's.")
    checkpoint: str = Field("", description="A folder or a shipped name. Default: the task's name.")
    compare: str = Field("", description="A second checkpoint, to take turns with the first.")
    episodes: int = Field(1, ge=1, description="Trials per checkpoint.")
    autostart: bool | None = Field(
        None,
        description="Start without a key press. Default: in simulation, unless the console is in "
        "a browser. Never on an arm.",
    )
    seed: int = Field(1_000_000, ge=0, le=MAX_SCENE_SEED, description="The first simulated scene.")
    instruction: str = Field("", description="The task in words. Default: the checkpoint's own.")
    goal: str = Field("", description="Values such as hold_s=7.5. Default: drawn for each trial.")
    output: str = Field("", description="Folder for bags and results. Default: outputs/TASK.")
    record: bool = Field(True, description="Keep a bag of each trial.")
    teleop: Literal["none", "keyboard", "gamepad", "leader", "topic"] = Field(  # type: ignore[assignment]
        "none", description="The device with which an operator may take over and correct a trial."
    )


class PlayerSettings(Section):
    """The arguments that are parameters of the player."""

    bag: str = Field(description="The bag to play, or a folder of bags.")
    checkpoint: str = Field("tea_steeping", description="A folder, or a shipped checkpoint's name.")
    task: str = Field("", description="A task whose topics replace those in the checkpoint.")
    rate: float = Field(1.0, gt=0, description="Playback speed.")
    loop: bool = Field(False, description="Start again after the last bag.")
    goal: str = Field("", description="Values such as hold_s=7.5. Default: each take's own.")


class ReplayArguments(PlayerSettings, InferenceSettings):
    """replay.launch.py: a bag played into the live policy node, with no driver."""

    slow_query_limit: int = Field(
        0, ge=0, description="As for a task, but off by default, since no arm moves."
    )
