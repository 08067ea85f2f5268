"""A graph as `launch_ros` actions.

An installed `ros2` runs this on the system's Python, so it may import only the standard library,
launch, and modules of ours that keep to the same. The planner does the rest in its own process.
"""

from __future__ import annotations

import atexit
import sys
import tempfile
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, GroupAction, LogInfo, OpaqueFunction, Shutdown
from launch_ros.actions import Node

from tfp_bringup.planned import POLICY_PACKAGE, Graph, parameter_files, stop_timeout_s
from tfp_bringup.planner_client import Argument, ask_arguments, ask_plan
from tfp_core.errors import TfpError, suggest
from tfp_ros.spec import NodeSpec


def _on_exit(spec: NodeSpec, event: Any, context: LaunchContext) -> list[Any]:
    if context.is_shutdown or not spec.essential:
        return []
    if event.returncode:
        # Launch exits with a non-zero status only after an exception.
        raise TfpError(f"{spec.name} exited with status {event.returncode}.")
    return [Shutdown(reason=f"{spec.name} has finished")]


def _node(spec: NodeSpec, graph: Graph, folder: Path) -> Node:
    return Node(
        package=spec.package,
        executable=spec.executable,
        name=spec.name,
        # Relative, so that it goes under a namespace that an including file has pushed.
        namespace=graph.namespace.strip("/") or None,
        parameters=parameter_files(spec, folder),
        remappings=list(spec.remappings.items()),
        # For our nodes alone: those of an including file keep their domain and transport.
        additional_env=graph.environment,
        output="screen",
        output_format="{line}",
        sigterm_timeout=str(stop_timeout_s(spec, graph)),
        on_exit=partial(_on_exit, spec),
    )


def _is_included(context: LaunchContext) -> bool:
    """Whether the command line names another launch file than ours."""
    ours = Path(context.locals.current_launch_file_path)
    by_name = POLICY_PACKAGE in sys.argv and ours.name in sys.argv
    return not by_name and ours.resolve() not in (Path(word).resolve() for word in sys.argv)


def _refuse_misspelling(context: LaunchContext, name: str, arguments: dict[str, Argument]) -> None:
    """Launch ignores an argument that nothing declares."""
    for key in (word.partition(":=")[0] for word in context.argv):
        hint = suggest(key, arguments)
        if key not in arguments and hint.startswith("Did you mean"):
            raise TfpError(f"{name}.launch.py has no argument '{key}'. {hint}")


def _start(context: LaunchContext, name: str, arguments: dict[str, Argument]) -> list[Any]:
    if not _is_included(context):
        _refuse_misspelling(context, name, arguments)
    values = context.launch_configurations
    given = {key: values[key] for key in arguments if values[key] != arguments[key].default}
    # Not freed at launch's shutdown event, which comes while the nodes still run.
    resources = ExitStack()
    atexit.register(resources.close)
    graph = ask_plan(name, given).in_own_domain(resources)
    folder = Path(resources.enter_context(tempfile.TemporaryDirectory(prefix="tfp-launch-")))
    return [LogInfo(msg=graph.announcement), *(_node(spec, graph, folder) for spec in graph.nodes)]


def describe(name: str) -> LaunchDescription:
    """What NAME.launch.py returns."""
    arguments = ask_arguments(name)
    declared = [
        DeclareLaunchArgument(key, default_value=default, description=description)
        for key, (default, description) in arguments.items()
    ]
    start = OpaqueFunction(function=_start, args=[name, arguments])
    # The group keeps our defaults, such as `output`, from becoming those of an including file.
    return LaunchDescription([GroupAction([*declared, start])])
