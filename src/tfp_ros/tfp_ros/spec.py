"""A node to start, as plain data that `ros2 launch` and `tfp run` both understand."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

ParameterValue = bool | int | float | str | list[str] | list[float] | list[int]

# Messages carry a scene's seed in 64 bits, and each episode adds one to it.
MAX_SCENE_SEED = 10**18


@dataclass(frozen=True)
class NodeSpec:
    """One process of a graph."""

    package: str
    executable: str
    name: str
    parameters: Mapping[str, ParameterValue] = field(default_factory=dict)
    remappings: Mapping[str, str] = field(default_factory=dict)
    # When an essential node exits, the graph stops and takes its exit status.
    essential: bool = True
