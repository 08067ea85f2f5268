"""Node parameters, each declared once with its type, default, range and description."""

from __future__ import annotations

from typing import TypeVar

from pydantic import BaseModel
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.node import Node

from tfp_core.config import validate
from tfp_core.errors import TfpError

Parameters = TypeVar("Parameters", bound=BaseModel)


def declare_parameters(node: Node, model: type[Parameters], read_only: bool = True) -> Parameters:
    """Declare every field of `model` as a parameter, and return the validated values.

    Typing is left to the model, so `speed:=1` is as good as `speed:=1.0`.
    """
    for name, field in model.model_fields.items():
        default = None if field.is_required() else field.get_default(call_default_factory=True)
        descriptor = ParameterDescriptor(
            description=field.description or "",
            additional_constraints=", ".join(str(rule) for rule in field.metadata),
            read_only=read_only,
            dynamic_typing=True,
        )
        node.declare_parameter(
            name, list(default) if isinstance(default, tuple) else default, descriptor
        )
    return read_parameters(node, model)


def read_parameters(node: Node, model: type[Parameters]) -> Parameters:
    """The present values of the parameters that `declare_parameters` declared."""
    values = {name: node.get_parameter(name).value for name in model.model_fields}
    given = {name: value for name, value in values.items() if value is not None}
    try:
        return validate(model, given, f"Parameters of {node.get_name()}")
    except TfpError as error:
        for name, value in given.items():
            if model.model_fields[name].annotation is str and not isinstance(value, str):
                raise TfpError(
                    f"{error}. ROS read {name} as {value}, not as text. "
                    f"Quote it twice: -p {name}:=\"'TEXT'\""
                ) from error
        raise
