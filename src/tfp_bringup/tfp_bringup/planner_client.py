"""Asks the planner, from a Python that has only the standard library and the workspace."""

from __future__ import annotations

import json
import subprocess
import sys
from collections.abc import Mapping
from typing import Any, NamedTuple

from tfp_bringup.planned import PACKAGE, Graph, find_executable
from tfp_core.errors import TfpError
from tfp_ros.spec import NodeSpec

_REMEDY = (
    "Run `make setup` in the checkout, and then build your own workspace again if you use one."
)


class Argument(NamedTuple):
    default: str
    description: str


def _ask(**question: Any) -> dict[str, Any]:
    planner = find_executable(PACKAGE, "planner")
    try:
        done = subprocess.run(
            [planner], input=json.dumps(question), capture_output=True, text=True, check=False
        )
    except OSError as error:
        raise TfpError(f"{planner} has lost its Python ({error.strerror}). {_REMEDY}") from error
    if done.returncode and "ModuleNotFoundError" in done.stderr:
        cause = done.stderr.splitlines()[-1]
        raise TfpError(f"{PACKAGE} was built without the suite's environment ({cause}). {_REMEDY}")
    sys.stderr.write(done.stderr)
    if done.returncode:
        raise TfpError(f"{planner} exited with status {done.returncode}.")
    answer: dict[str, Any] = json.loads(done.stdout)
    if "error" in answer:
        raise TfpError(answer["error"])
    return answer


def ask_arguments(name: str) -> dict[str, Argument]:
    """The arguments of NAME.launch.py."""
    return {key: Argument(*parts) for key, parts in _ask(name=name)["arguments"].items()}


def ask_plan(name: str, given: Mapping[str, str]) -> Graph:
    """What `plan` returns."""
    graph = _ask(name=name, given=dict(given))["graph"]
    return Graph(**{**graph, "nodes": [NodeSpec(**node) for node in graph["nodes"]]})
