"""Which nodes record, as plain data for `ros2 launch` and `tfp run`."""

from __future__ import annotations

from pathlib import Path

from tfp_core.config import validate
from tfp_recorder.parameters import RecorderParameters
from tfp_ros.spec import NodeSpec, ParameterValue

PACKAGE = "tfp_recorder"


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
