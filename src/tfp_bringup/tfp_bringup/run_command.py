"""Start a graph, as `ros2 launch tfp_policy NAME.launch.py` does."""

import sys
from contextlib import ExitStack
from typing import Annotated

import typer

from tfp_bringup import argument_model, launch_names, plan
from tfp_bringup.supervisor import supervise
from tfp_core.errors import TfpError


def command(
    name: Annotated[
        str, typer.Argument(help=f"A task's config file, or one of: {', '.join(launch_names())}.")
    ],
    arguments: Annotated[list[str] | None, typer.Argument(help="As arg:=value.")] = None,
    show_args: Annotated[
        bool, typer.Option("--show-args", "-s", help="List NAME's arguments.")
    ] = False,
) -> None:
    """Start a graph, as `ros2 launch tfp_policy NAME.launch.py` does."""
    name = name.removesuffix(".launch.py")
    if show_args:
        for key, field in argument_model(name).model_fields.items():
            unset = field.is_required() or field.default in (None, ())
            default = "" if unset else field.default
            print(f"{f'{key}:={default}':<36} {field.description}")
        return
    given = {}
    for argument in arguments or []:
        key, separator, value = argument.partition(":=")
        if not separator:
            raise TfpError(f"Argument '{argument}' must look like episodes:=5, with ':='.")
        given[key] = value
    with ExitStack() as resources:
        graph = plan(name, given).in_own_domain(resources)
        print(graph.announcement, file=sys.stderr, flush=True)
        raise typer.Exit(supervise(graph))
