"""From a launch name and its arguments to the nodes that run."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from pydantic import BaseModel, Field, create_model

from tfp_bringup.arguments import (
    PlayerSettings,
    RecordArguments,
    ReplayArguments,
    RobotArguments,
    RobotChoice,
    SimulatorSettings,
    TaskArguments,
)
from tfp_bringup.planned import PACKAGE, POLICY_PACKAGE, Graph
from tfp_console.parameters import PageSettings, SessionSettings
from tfp_core.bags import find_bags
from tfp_core.config import TaskConfig, load_config, validate
from tfp_core.config.goals import check_goal, parse_goal
from tfp_core.errors import TfpError, suggest
from tfp_core.paths import expand_home
from tfp_core.plugins import SCENES
from tfp_core.web import require_nicegui
from tfp_driver.bringup import robot_nodes, state_remappings
from tfp_driver.rig import rig_for
from tfp_recorder.parameters import RecorderParameters, StorageSettings, TeleopSettings
from tfp_recorder.teleop.calibration import load_calibration
from tfp_ros.domains import refuse_sim_domain, sim_domain_id
from tfp_ros.environment import isolated_environment, transport_environment
from tfp_ros.inference import InferenceSettings, load_live_checkpoint
from tfp_ros.spec import NodeSpec
from tfp_ros.wiring import refuse_on_hardware, wire

TASKS = (
    "button_press",
    "counting_pick_and_place",
    "delayed_passage",
    "interception",
    "object_swapping",
    "staged_heating",
    "tea_steeping",
    "tea_steeping_so101",
    "timed_steeping",
    "water_pouring",
)
# A person needs longer than the scene allows a policy.
_OPERATOR_SCENE_TIMEOUT_S = 3600.0


def _subset(arguments: BaseModel, part: type[BaseModel]) -> dict[str, Any]:
    return arguments.model_dump(mode="json", include=set(part.model_fields))


def _simulator_only(argument: str, robot: str) -> TfpError:
    return TfpError(f"{argument}:= belongs to the simulator. Leave it out with robot:={robot}.")


def _robot(
    arguments: RobotChoice, task: TaskConfig | None, operated: bool = False
) -> list[NodeSpec]:
    simulator = arguments.model_dump(
        include=set(SimulatorSettings.model_fields), exclude_unset=True
    )
    if simulator and not arguments.simulated:
        raise _simulator_only(min(simulator), arguments.robot)
    if operated and arguments.simulated:
        simulator["scene_timeout_s"] = _OPERATOR_SCENE_TIMEOUT_S
    return robot_nodes(task, arguments.robot, arguments.rig, simulator)


def _policy(arguments: InferenceSettings, name: str = "policy", **more: Any) -> NodeSpec:
    # The server is in `checkpoint` by now, and must not also replace a second policy's.
    settings = {**_subset(arguments, InferenceSettings), "server": ""}
    return NodeSpec(POLICY_PACKAGE, "policy", name, {**settings, **more})


def _source(arguments: InferenceSettings, checkpoint: str) -> str:
    if arguments.server and "checkpoint" in arguments.model_fields_set:
        raise TfpError("server:= runs the server's own checkpoint. Leave checkpoint:= out.")
    return arguments.source(checkpoint)


def _recorder(simulated: bool, **parameters: Any) -> NodeSpec:
    parameters["origin"] = "simulated" if simulated else "real"
    validate(RecorderParameters, parameters, "Parameters of recorder")
    parameters["use_sim_time"] = simulated
    return NodeSpec("tfp_recorder", "recorder", "recorder", parameters)


def _teleop(arguments: TeleopSettings, config: TaskConfig, **more: Any) -> NodeSpec:
    if arguments.teleop == "leader":
        load_calibration(arguments.leader_calibration)
    actions = config.robot.action_topics
    renamed = {} if "joint_commands" in actions else {"joint_commands": actions[0]}
    parameters = {**_subset(arguments, TeleopSettings), **more}
    return NodeSpec("tfp_recorder", "teleop", "teleop", parameters, renamed)


def _console(arguments: PageSettings, simulated: bool, **parameters: Any) -> list[NodeSpec]:
    """Only `record` has a console without a page. Elsewhere the manager has the terminal."""
    page = _subset(arguments, PageSettings)
    if arguments.console == "browser":
        require_nicegui()
    elif given := arguments.model_fields_set & {"console_host", "console_port"}:
        raise TfpError(f"{min(given)}:= belongs to the page. Add console:=browser.")
    elif parameters["mode"] != "record":
        return []
    if arguments.reference:
        find_bags([arguments.reference])
    parameters |= {**page, "simulated": simulated, "use_sim_time": simulated}
    return [NodeSpec("tfp_console", "console", "console", parameters)]


def _manager(**parameters: Any) -> NodeSpec:
    return NodeSpec(PACKAGE, "episode_manager", "episode_manager", parameters)


def _task_nodes(arguments: TaskArguments, task: str, config: TaskConfig) -> list[NodeSpec]:
    simulated = arguments.simulated
    if arguments.autostart and not simulated:
        raise TfpError("autostart:=true is for simulation. A real arm waits for a key.")
    first = _source(arguments, arguments.checkpoint or config.name)
    checkpoints = [first, *filter(None, [arguments.compare])]
    names = ["policy", "policy_b"][: len(checkpoints)]
    actions = ["run_episode", "run_episode_b"][: len(checkpoints)]
    nodes = []
    goal = parse_goal(arguments.goal)
    for checkpoint, node, action in zip(checkpoints, names, actions, strict=True):
        # Every fault that the files can show is found before a process starts.
        info = load_live_checkpoint(checkpoint).info
        wire(info.config, config)
        config = config.model_copy(update={"goals": info.shared_goals(config, goal)})
        allowed = simulated or arguments.allow_simulated_checkpoint
        if refusal := refuse_on_hardware(info, allowed):
            raise TfpError(f"{checkpoint}: {refusal}")
        settings = {"checkpoint": checkpoint, "task": task, "action_name": action}
        nodes.append(_policy(arguments, node, use_sim_time=simulated, **settings))
    output = str(expand_home(arguments.output or f"outputs/{config.name}"))
    if arguments.record:
        nodes.append(_recorder(simulated, task=task, output=output, source="policy"))
    operated = arguments.teleop != "none"
    if operated:
        nodes.append(_teleop(arguments, config, takes_over=True, use_sim_time=simulated))
    has_page = arguments.console == "browser"
    nodes += _console(
        arguments, simulated, mode="trials", task=task, output=output, checkpoint=first
    )
    # Or the trials would be over before anyone had opened the page.
    autostart = not has_page if arguments.autostart is None else arguments.autostart
    manager = _manager(
        teleop=arguments.teleop,
        simulated=simulated,
        page=has_page,
        autostart=simulated and autostart,
        checkpoints=checkpoints,
        actions=actions,
        output=output,
        **(
            {"goal": arguments.goal, "goal_ranges": json.dumps(config.goals)}
            if config.goals
            else {}
        ),
        **arguments.model_dump(include={"episodes", "seed", "instruction", "record"}),
    )
    return [*_robot(arguments, config, operated), *nodes, manager]


def _record_nodes(arguments: RecordArguments, config: TaskConfig) -> list[NodeSpec]:
    simulated = arguments.simulated
    if not simulated and arguments.speed != 1:
        raise _simulator_only("speed", arguments.robot)
    simulator = {"speed": arguments.speed, "scene_timeout_s": _OPERATOR_SCENE_TIMEOUT_S}
    output = str(expand_home(arguments.output or f"data/{config.name}"))
    takes = {"task": arguments.task, "output": output}
    check_goal(parse_goal(arguments.goal), config.goals, f"the task '{config.name}'")
    storage = _subset(arguments, StorageSettings) | (
        {"goal": arguments.goal} if config.goals else {}
    )
    clock = {"use_sim_time": simulated}
    teleop = _teleop(arguments, config, **clock)
    session = {**_subset(arguments, SessionSettings), **takes}
    return [
        *robot_nodes(config, arguments.robot, arguments.rig, simulator if simulated else {}),
        _recorder(simulated, source="teleop", **takes, **storage),
        teleop,
        *_console(arguments, simulated, mode="record", **session),
    ]


def _robot_graph(
    name: str, arguments: RobotArguments | RecordArguments, namespace: str
) -> list[NodeSpec]:
    """The nodes of any launch that has a driver."""
    config: TaskConfig | None
    if isinstance(arguments, TaskArguments):
        task = arguments.task or name
        config = load_config(task)
        nodes = _task_nodes(arguments, task, config)
    elif isinstance(arguments, RecordArguments):
        config = load_config(arguments.task)
        nodes = _record_nodes(arguments, config)
    else:
        task = arguments.task or ("" if arguments.robot == "real" else "tea_steeping")
        config = load_config(task) if task else None
        nodes = _robot(arguments, config)
        cameras = [] if task else list(rig_for(arguments.robot, arguments.rig).cameras)
        nodes += _console(arguments, arguments.simulated, mode="robot", task=task, cameras=cameras)
        nodes.append(_manager(simulated=arguments.simulated, episodes=0))
    # Where the robot itself publishes `joint_states`, the others must read the driver's own.
    states = state_remappings(config, arguments.robot, arguments.rig, namespace)
    return [
        node
        if node.executable == "driver"
        else replace(node, remappings={**node.remappings, **states})
        for node in nodes
    ]


def _replay_nodes(arguments: ReplayArguments) -> list[NodeSpec]:
    checkpoint = _source(arguments, arguments.checkpoint)
    load_live_checkpoint(checkpoint).info.check_goal(parse_goal(arguments.goal), whole=False)
    player = {**_subset(arguments, PlayerSettings), "checkpoint": checkpoint}
    find_bags([arguments.bag])
    return [
        _policy(arguments, checkpoint=checkpoint, task=arguments.task, use_sim_time=True),
        NodeSpec(PACKAGE, "player", "player", player),
    ]


def launch_names() -> list[str]:
    """The NAME of every NAME.launch.py."""
    return [*TASKS, "record", "replay", "robot"]


def argument_model(name: str) -> type[BaseModel]:
    """A launch file's arguments, with their types, defaults and descriptions.

    A config file, or a scene that another package offers, runs as a shipped task does.
    """
    known = sorted({*launch_names(), *SCENES.names()})
    if name not in known and not name.endswith((".yaml", ".yml")):
        raise TfpError(f"There is no launch '{name}'. {suggest(name, known)}")
    bases: dict[str, type[BaseModel]] = {
        "record": RecordArguments,
        "replay": ReplayArguments,
        "robot": RobotArguments,
    }
    namespace = Field("", description="A ROS namespace for the whole graph.")
    model: type[BaseModel] = create_model(
        name, __base__=bases.get(name, TaskArguments), namespace=(str, namespace)
    )
    return model


def plan(name: str, given: Mapping[str, str]) -> Graph:
    """The graph of NAME.launch.py with the arguments `given`. Starts nothing."""
    arguments: Any = validate(argument_model(name), dict(given), f"Arguments of {name}")
    namespace = arguments.namespace.strip("/")
    if not re.fullmatch(r"([A-Za-z_]\w*(/[A-Za-z_]\w*)*)?", namespace, re.ASCII):
        raise TfpError(f"namespace:={namespace} is not a ROS name. Use letters, digits and '_'.")
    isolated = name == "replay" or arguments.simulated
    if name == "replay":
        nodes = _replay_nodes(arguments)
    else:
        nodes = _robot_graph(name, arguments, namespace)
    if isolated:
        environment = isolated_environment(sim_domain_id())
    else:
        refuse_sim_domain()
        environment = transport_environment()
    return Graph(nodes, f"/{namespace}", environment, isolated)
