"""What a controller's own parameters say, since it answers a wrong command with silence."""

from __future__ import annotations

import time
from functools import partial
from typing import Any

from rcl_interfaces.msg import ParameterType
from rcl_interfaces.srv import GetParameters
from rclpy.node import Node

from tfp_driver.links.ros2_control import settings
from tfp_driver.links.ros2_control.settings import Route

_NAMES = ("joints", "joint", "interface_name", "allow_partial_joints_goal")
# Fast DDS drops an answer to a client that the server has not discovered yet.
_ASK_AGAIN_S = 2.0
_FIELDS = {
    ParameterType.PARAMETER_BOOL: "bool_value",
    ParameterType.PARAMETER_STRING: "string_value",
    ParameterType.PARAMETER_STRING_ARRAY: "string_array_value",
}


class ControllerParameters:
    """Asks the node that owns the topic or action `name`, without blocking.

    A controller is a node whose topics lie under its own name. Where there is no such node,
    nothing is ever known.
    """

    def __init__(self, node: Node, name: str) -> None:
        self.controller = name.rpartition("/")[0]
        self._client = node.create_client(GetParameters, f"{self.controller}/get_parameters")
        self._values: dict[str, Any] = {}
        self._asked = False
        self._again_s = 0.0
        self._futures: list[Any] = []

    def poll(self) -> None:
        """Ask whenever the controller appears."""
        if not self._client.service_is_ready():
            self._values = {}
            self._asked = False
        elif not self._asked or (self.awaited and time.monotonic() > self._again_s):
            self._ask()

    def _ask(self) -> None:
        self._asked = True
        self._again_s = time.monotonic() + _ASK_AGAIN_S
        while self._futures:
            self._client.remove_pending_request(self._futures.pop())
        # One at a time, because a single unknown name empties the whole answer.
        for name in _NAMES:
            self._futures.append(self._client.call_async(GetParameters.Request(names=[name])))
            self._futures[-1].add_done_callback(partial(self._on_answer, name))

    @property
    def awaited(self) -> bool:
        """The controller has been asked, and has not answered yet."""
        return self._asked and len(self._values) < len(_NAMES)

    def _on_answer(self, name: str, future: Any) -> None:
        self._values[name] = None
        for value in future.result().values:
            if value.type in _FIELDS:
                self._values[name] = getattr(value, _FIELDS[value.type])

    @property
    def joints(self) -> tuple[str, ...]:
        """The controller's joints in its own order, or none if it has not said."""
        given = self._values.get("joints") or self._values.get("joint") or ()
        return (given,) if isinstance(given, str) else tuple(given)

    @property
    def interface(self) -> str:
        """What a forward controller takes its numbers for."""
        return self._values.get("interface_name") or "position"

    def mismatch(self, route: Route) -> str:
        """Why the controller would refuse or misread the commands of `route`, or nothing."""
        if route.kind == settings.POSITIONS and self.interface != "position":
            return (
                f"{self.controller} would take positions for {self.interface} commands; "
                "name a position controller in the rig"
            )
        if not self.joints or route.kind == settings.JOINT_COMMANDS:
            return ""
        if route.kind != settings.TRAJECTORY:
            fits = route.joints == self.joints
        elif self._values.get("allow_partial_joints_goal"):
            fits = set(route.joints) <= set(self.joints)
        else:
            fits = set(route.joints) == set(self.joints)
        if fits:
            return ""
        return (
            f"{self.controller} has the joints [{', '.join(self.joints)}], but the rig sends it "
            f"[{', '.join(route.joints)}]; give its joints, in its order, under "
            "ros2_control.controllers"
        )
