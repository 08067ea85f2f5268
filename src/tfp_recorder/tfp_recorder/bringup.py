"""Which nodes record, as plain data for `ros2 launch` and `tfp run`."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from tfp_core.config import Section, load_config, validate
from tfp_core.errors import TfpError
from tfp_core.paths import expand_home
from tfp_driver.bringup import robot_nodes
from tfp_recorder.parameters import (
    RecorderParameters,
    SessionSettings,
    StorageSettings,
    TeleopParameters,
    TeleopSettings,
)
from tfp_recorder.teleop.calibration import load_calibration
from tfp_ros.spec import NodeSpec, ParameterValue

PACKAGE = "tfp_recorder"
# A person needs longer than the scene allows a policy.
_SCENE_TIMEOUT_S = 3600.0


class _RobotSettings(Section):
    task: str = Field("tea_steeping", description="A shipped task's name, or a config file.")
    robot: Literal["sim", "a1"] = Field("sim", description="The simulator, or a real Galaxea A1.")
    rig: str = Field("", description="The file that describes the bench. Required for robot:=a1.")
    output: str = Field("", description="The folder for the takes. Default: data/TASK.")
    speed: float = Field(
        1.0, gt=0, description="Simulated seconds per real second. Less makes driving easier."
    )


class RecordArguments(StorageSettings, TeleopSettings, SessionSettings, _RobotSettings):
    """record.launch.py: the robot, teleoperation, the recorder and the console."""


def recorder_node(
    task: str,
    output: str | Path,
    origin: str,
    source: str,
    use_sim_time: bool,
    **more: ParameterValue,
) -> NodeSpec:
    """The recorder. `more` sets any other of its parameters."""
    given = {"task": str(task), "output": str(output), "origin": origin, "source": source, **more}
    validate(RecorderParameters, given, "Parameters of recorder")
    return NodeSpec(PACKAGE, "recorder", "recorder", {**given, "use_sim_time": use_sim_time})


def _parameters(arguments: RecordArguments, part: type[Section]) -> dict[str, Any]:
    return arguments.model_dump(mode="json", include=set(part.model_fields))


def record_nodes(arguments: RecordArguments) -> list[NodeSpec]:
    """Every node of a recording session. Faults that files can show are raised here."""
    config, simulated = load_config(arguments.task), arguments.robot == "sim"
    if not simulated and arguments.speed != 1:
        raise TfpError("speed:= belongs to the simulator. Leave it out with robot:=a1.")
    if arguments.teleop == "leader":
        load_calibration(arguments.leader_calibration)
    output = str(expand_home(arguments.output or f"data/{config.name}"))
    simulator = {"speed": arguments.speed, "scene_timeout_s": _SCENE_TIMEOUT_S}
    origin = "simulated" if simulated else "real"
    storage = _parameters(arguments, StorageSettings)
    teleop = _parameters(arguments, TeleopParameters)
    actions = config.robot.action_topics
    renamed = {} if "joint_commands" in actions else {"joint_commands": actions[0]}
    console = {**_parameters(arguments, SessionSettings), "task": arguments.task, "output": output}
    clock = {"use_sim_time": simulated}
    return [
        *robot_nodes(config, arguments.robot, arguments.rig, simulator if simulated else {}),
        recorder_node(arguments.task, output, origin, "teleop", simulated, **storage),
        NodeSpec(PACKAGE, "teleop", "teleop", {**teleop, **clock}, renamed),
        NodeSpec(PACKAGE, "console", "console", {**console, **clock, "simulated": simulated}),
    ]
