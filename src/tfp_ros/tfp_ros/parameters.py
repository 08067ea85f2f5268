"""Node parameters, each declared once with its type, default, range and description."""

from __future__ import annotations

from typing import TypeVar

from pydantic import BaseModel
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.node import Node

from tfp_core.config import validate

Parameters = TypeVar("Parameters", bound=BaseModel)


def declare_parameters(node: Node, model: type[Parameters]) -> Parameters:
    """Declare every field of `model` as a read-only parameter, and return the validated values.

    Typing is left to the model, so `speed:=1` is as good as `speed:=1.0`.
    """
    values = {}
    for name, field in model.model_fields.items():
        default = field.get_default(call_default_factory=True)
        descriptor = ParameterDescriptor(
            description=field.description or "",
            additional_constraints=", ".join(str(rule) for rule in field.metadata),
            read_only=True,
            dynamic_typing=True,
        )
        initial = list(default) if isinstance(default, tuple) else default
        value = node.declare_parameter(name, initial, descriptor).value
        if value is not None:
            values[name] = value
    return validate(model, values, f"Parameters of {node.get_name()}")
