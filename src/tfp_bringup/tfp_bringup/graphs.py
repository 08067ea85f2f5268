"""From a launch name and its arguments to the nodes that run."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, Field, create_model

from tfp_bringup.arguments import (
    PlayerSettings,
    ReplayArguments,
    RobotArguments,
    SimulatorSettings,
    TaskArguments,
)
from tfp_bringup.planned import PACKAGE, Graph
from tfp_core.bags import find_bags
from tfp_core.config import load_config, validate
from tfp_core.errors import TfpError, suggest
from tfp_core.paths import expand_home
from tfp_driver.bringup import robot_nodes
from tfp_policy.live.wiring import refuse_on_hardware, wire
from tfp_policy.policy_parameters import InferenceSettings, load_live_checkpoint
from tfp_recorder.bringup import RecordArguments, record_nodes, recorder_node
from tfp_ros.domains import refuse_sim_domain, sim_domain_id
from tfp_ros.environment import isolated_environment, transport_environment
from tfp_ros.spec import NodeSpec

TASKS = (
    "button_press",
    "counting_pick_and_place",
    "delayed_passage",
    "interception",
    "object_swapping",
    "staged_heating",
    "tea_steeping",
    "water_pouring",
)


def _subset(arguments: BaseModel, part: type[BaseModel]) -> dict[str, Any]:
    return arguments.model_dump(include=set(part.model_fields))


def _robot(arguments: RobotArguments, task: str) -> list[NodeSpec]:
    simulator = arguments.model_dump(
        include=set(SimulatorSettings.model_fields), exclude_unset=True
    )
    if simulator and arguments.robot != "sim":
        raise TfpError(f"{min(simulator)}:= belongs to the simulator. Leave it out with robot:=a1.")
    return robot_nodes(load_config(task), arguments.robot, arguments.rig, simulator)


def _policy(arguments: InferenceSettings, name: str = "policy", **more: Any) -> NodeSpec:
    # The server is in `checkpoint` by now, and must not also replace a second policy's.
    settings = {**_subset(arguments, InferenceSettings), "server": ""}
    return NodeSpec(PACKAGE, "policy", name, {**settings, **more})


def _source(arguments: InferenceSettings, checkpoint: str) -> str:
    if arguments.server and "checkpoint" in arguments.model_fields_set:
        raise TfpError("server:= runs the server's own checkpoint. Leave checkpoint:= out.")
    return arguments.source(checkpoint)


def _manager(**parameters: Any) -> NodeSpec:
    return NodeSpec(PACKAGE, "episode_manager", "episode_manager", parameters)


def _task_nodes(name: str, arguments: TaskArguments) -> list[NodeSpec]:
    task, simulated = arguments.task or name, arguments.robot == "sim"
    config = load_config(task)
    if arguments.autostart and not simulated:
        raise TfpError("autostart:=true is for simulation. A real arm waits for a key.")
    first = _source(arguments, arguments.checkpoint or config.name)
    checkpoints = [first, *filter(None, [arguments.compare])]
    names = ["policy", "policy_b"][: len(checkpoints)]
    actions = ["run_episode", "run_episode_b"][: len(checkpoints)]
    nodes = []
    for checkpoint, node, action in zip(checkpoints, names, actions, strict=True):
        # Every fault that the files can show is found before a process starts.
        info = load_live_checkpoint(checkpoint).info
        wire(info.config, config)
        allowed = simulated or arguments.allow_simulated_checkpoint
        if refusal := refuse_on_hardware(info, allowed):
            raise TfpError(f"{checkpoint}: {refusal}")
        settings = {"checkpoint": checkpoint, "task": task, "action_name": action}
        nodes.append(_policy(arguments, node, use_sim_time=simulated, **settings))
    output = str(expand_home(arguments.output or f"outputs/{config.name}"))
    if arguments.record:
        origin = "simulated" if simulated else "real"
        nodes.append(recorder_node(task, output, origin, "policy", simulated))
    manager = _manager(
        simulated=simulated,
        autostart=simulated and arguments.autostart is not False,
        checkpoints=checkpoints,
        actions=actions,
        output=output,
        **arguments.model_dump(include={"episodes", "seed", "instruction", "record"}),
    )
    return [*_robot(arguments, task), *nodes, manager]


def _replay_nodes(arguments: ReplayArguments) -> list[NodeSpec]:
    checkpoint = _source(arguments, arguments.checkpoint)
    load_live_checkpoint(checkpoint)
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
    """A launch file's arguments, with their types, defaults and descriptions."""
    if name not in launch_names():
        raise TfpError(f"There is no launch '{name}'. {suggest(name, launch_names())}")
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
    isolated = name == "replay" or arguments.robot == "sim"
    if name == "record":
        nodes = record_nodes(arguments)
    elif name == "replay":
        nodes = _replay_nodes(arguments)
    elif name == "robot":
        nodes = [*_robot(arguments, arguments.task), _manager(simulated=isolated, episodes=0)]
    else:
        nodes = _task_nodes(name, arguments)
    if isolated:
        environment = isolated_environment(sim_domain_id())
    else:
        refuse_sim_domain()
        environment = transport_environment()
    return Graph(nodes, f"/{namespace}", environment, isolated)
