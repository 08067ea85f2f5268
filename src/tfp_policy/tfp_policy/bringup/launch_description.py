"""A graph as `launch_ros` actions."""

from __future__ import annotations

from functools import partial
from typing import Any

from launch import LaunchContext, LaunchDescription
from launch.actions import (
    DeclareLaunchArgument,
    LogInfo,
    OpaqueFunction,
    SetEnvironmentVariable,
    Shutdown,
)
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from tfp_core.errors import TfpError, suggest
from tfp_policy.bringup.graphs import Graph, argument_model, plan
from tfp_policy.bringup.supervisor import stop_timeout_s
from tfp_ros.spec import NodeSpec


def _defaults(name: str) -> dict[str, str]:
    """Each argument's default as launch shows it. Empty stands for none."""
    fields = argument_model(name).model_fields
    values = {key: None if f.is_required() else f.default for key, f in fields.items()}
    return {
        key: "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
        for key, value in values.items()
    }


def _on_exit(spec: NodeSpec, event: Any, context: LaunchContext) -> list[Any]:
    if context.is_shutdown or not spec.essential:
        return []
    if event.returncode:
        # Launch exits with a non-zero status only after an exception.
        raise TfpError(f"{spec.name} exited with status {event.returncode}.")
    return [Shutdown(reason=f"{spec.name} has finished")]


def _node(spec: NodeSpec, graph: Graph) -> Node:
    # Launch would otherwise read a text such as "007" or "on" as YAML.
    parameters = {
        key: ParameterValue(value, value_type=str) if isinstance(value, str) else value
        for key, value in spec.parameters.items()
    }
    return Node(
        package=spec.package,
        executable=spec.executable,
        name=spec.name,
        namespace=graph.namespace,
        parameters=[parameters],
        remappings=list(spec.remappings.items()),
        output="screen",
        output_format="{line}",
        sigterm_timeout=str(stop_timeout_s(spec, graph)),
        on_exit=partial(_on_exit, spec),
    )


def _start(context: LaunchContext, name: str) -> list[Any]:
    defaults, values = _defaults(name), context.launch_configurations
    # Launch ignores a mistyped argument. Those of an including launch file are not ours to judge.
    for key in values.keys() - defaults.keys():
        hint = suggest(key, defaults)
        if hint.startswith("Did you mean") and any(a.startswith(f"{key}:=") for a in context.argv):
            raise TfpError(f"{name}.launch.py has no argument '{key}'. {hint}")
    graph = plan(name, {key: values[key] for key in defaults if values[key] != defaults[key]})
    return [
        LogInfo(msg=graph.announcement),
        *(SetEnvironmentVariable(key, value) for key, value in graph.environment.items()),
        *(_node(spec, graph) for spec in graph.nodes),
    ]


def describe(name: str) -> LaunchDescription:
    """What NAME.launch.py returns."""
    fields = argument_model(name).model_fields
    declared = [
        DeclareLaunchArgument(key, default_value=default, description=fields[key].description)
        for key, default in _defaults(name).items()
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=_start, args=[name])])
