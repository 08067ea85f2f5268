"""Which nodes run with which parameters, and the two ways to start them.

`ros2 launch` imports this package on the system's Python, which has none of the suite's
dependencies, so the planning code is imported only when it is asked for.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tfp_bringup.planned import Graph

if TYPE_CHECKING:
    from tfp_bringup.graphs import argument_model, launch_names, plan

__all__ = ["Graph", "argument_model", "launch_names", "plan"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    return getattr(import_module(f"{__name__}.graphs"), name)
