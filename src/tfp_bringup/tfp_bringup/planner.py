"""The `planner` executable: it answers one question from a launch file, as JSON.

Like the nodes, it runs in the suite's environment, whichever Python runs `ros2`.
"""

from __future__ import annotations

import json
import sys
from contextlib import redirect_stdout
from dataclasses import asdict
from typing import Any

from pydantic.fields import FieldInfo

from tfp_bringup.graphs import argument_model, plan
from tfp_core.errors import TfpError


def _default(field: FieldInfo) -> str:
    """As launch shows it. Empty stands for none."""
    if field.is_required() or field.default in (None, ()):
        return ""
    return str(field.default).lower() if isinstance(field.default, bool) else str(field.default)


def _answer(name: str, given: dict[str, str] | None = None) -> dict[str, Any]:
    if given is not None:
        return {"graph": asdict(plan(name, given))}
    fields = argument_model(name).model_fields
    return {"arguments": {key: [_default(f), f.description] for key, f in fields.items()}}


def main() -> int:
    if sys.stdin.isatty():
        print("This serves the launch files. Use `ros2 launch` or `tfp run`.", file=sys.stderr)
        return 2
    try:
        with redirect_stdout(sys.stderr):
            answer = _answer(**json.load(sys.stdin))
    except (TfpError, OSError) as error:
        answer = {"error": str(error)}
    print(json.dumps(answer))
    return 0
