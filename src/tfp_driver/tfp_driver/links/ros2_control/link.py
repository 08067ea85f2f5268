"""The link itself: feedback in, one output for each controller, and its part of `tfp doctor`."""

from __future__ import annotations

import math
import time
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from rclpy.node import Node
from sensor_msgs.msg import JointState

from tfp_core.arm import Arm
from tfp_core.errors import TfpError
from tfp_core.sensing.stamps import to_ns
from tfp_driver.links.base import Command, Condition, Hold, Link, Now
from tfp_driver.links.ros2_control import settings
from tfp_driver.links.ros2_control.feedback import FeedbackMerger
from tfp_driver.links.ros2_control.outputs import action_type, open_output
from tfp_driver.links.ros2_control.parameters import ControllerParameters
from tfp_driver.links.ros2_control.settings import Ros2Control, Ros2ControlRig, Route
from tfp_driver.preflight.finding import Finding
from tfp_ros import qos

if TYPE_CHECKING:
    from tfp_driver.observer import Observer

_GRAPH_PERIOD_NS = to_ns(0.2)
# A controller subscribes best effort, so the last command of a motion is sent many times.
_REPEAT_NS = to_ns(0.5)
_NEAR_RAD = 0.05


class Ros2ControlLink(Link):
    """Commands each of the rig's controllers. The robot's own driver must be running."""

    name = "ros2_control"
    rig_type = Ros2ControlRig

    def __init__(self, node: Node, section: Ros2Control, arm: Arm, timeout_s: float) -> None:
        routes = section.routes(arm)
        kinds = {route.kind for route in routes if set(route.joints) & set(arm.arm_joint_names)}
        # ros2_control holds its last command. Nothing says that a vendor's node does.
        self.holds_alone = settings.JOINT_COMMANDS not in kinds
        self.brakes_alone = kinds == {settings.TRAJECTORY}
        self.feedback_topics = tuple(map(node.resolve_topic_name, section.feedback_topics))
        _refuse_own_topics(node, routes)
        self._arm = arm
        self._clock = node.get_clock()
        self._merger = FeedbackMerger(arm, timeout_s, ", ".join(self.feedback_topics))
        self._outputs = [open_output(node, route, arm, self.brakes_alone) for route in routes]
        self._parameters = [ControllerParameters(node, output.name) for output in self._outputs]
        self._obstacle = ""
        self._look_due_ns = 0
        self._last: Command | None = None
        self._changed_ns = 0
        self._hold = Hold()
        for topic in section.feedback_topics:
            node.create_subscription(JointState, topic, self._receive, qos.BEST_EFFORT)

    @classmethod
    def connect(cls, node: Node, rig: Any, arm: Arm) -> Link:
        return cls(node, rig.ros2_control, arm, rig.guards.feedback_timeout_s)

    def _receive(self, message: JointState) -> None:
        self._merger.take(message, self._clock.now().nanoseconds, time.monotonic_ns())

    def poll(self, now: Now) -> Condition:
        if now.steady_ns >= self._look_due_ns:
            self._look_due_ns = now.steady_ns + _GRAPH_PERIOD_NS
            self._obstacle = self._look_at_controllers()
        unfit = self._merger.unfit(now.steady_ns) or self._obstacle
        return Condition(self._merger.feedback, unfit, hold=self._hold)

    def _look_at_controllers(self) -> str:
        for parameters in self._parameters:
            parameters.poll()
        for output, parameters in zip(self._outputs, self._parameters, strict=True):
            if obstacle := output.absence() or parameters.mismatch(output.route):
                return obstacle
        return ""

    def send(self, command: Command, now: Now) -> None:
        last = self._last
        enabled_anew = last is None or last.grant != command.grant
        if enabled_anew:
            for output in self._outputs:
                output.refusal = ""
        if last is None or enabled_anew or (last.position != command.position).any():
            self._changed_ns = now.steady_ns
        self._last = command
        position = tuple(command.position.tolist())
        self._hold = Hold(position[: self._arm.dof], position[self._arm.dof :])
        if not self._is_stale(command, now):
            for output in self._outputs:
                output.send(command, now)

    def _is_stale(self, command: Command, now: Now) -> bool:
        """Whether `command` is an old resting pose that the arm has left.

        Someone may have switched the controller off and moved the arm by hand. Switched on again,
        it would jump to that pose. A controller that was on all along holds it without being told.
        """
        feedback = self._merger.feedback
        resting = now.steady_ns - self._changed_ns > _REPEAT_NS
        if not (resting and self.holds_alone) or feedback is None:
            return False
        gaps = np.remainder(command.position - feedback.position + math.pi, math.tau) - math.pi
        return self._arm.widest_gap(gaps)[1] > _NEAR_RAD

    def voided(self, grant: int) -> str:
        if self._last is None or self._last.grant != grant:
            return ""
        return next((output.refusal for output in self._outputs if output.refusal), "")

    def close(self) -> None:
        for output in self._outputs:
            output.close()

    @classmethod
    def check_installation(cls, rig: Any) -> Iterator[Finding]:
        for kind in sorted({kind for kind, _ in rig.ros2_control.outputs()}):
            try:
                if kind in settings.ACTION_KINDS:
                    yield Finding("ok", "control_msgs", f"has {action_type(kind).__name__}")
            except TfpError as error:
                detail, _, remedy = str(error).partition(". ")
                yield Finding("failure", "control_msgs", detail, remedy)

    @classmethod
    def check_graph(cls, rig: Any, observer: Observer) -> Iterator[Finding]:
        """The running link checks feedback and controllers itself, and reports in `arm_status`."""
        node = observer.node
        for kind, name in rig.ros2_control.outputs():
            if kind not in settings.TOPIC_KINDS:
                continue
            topic = node.resolve_topic_name(name)
            senders = sorted(info.node_name for info in node.get_publishers_info_by_topic(topic))
            if not node.count_subscribers(topic):
                remedy = f"Start its controller, or correct ros2_control.{kind} in the rig."
                yield Finding("failure", "controller", f"nothing subscribes to {topic}", remedy)
            elif len(senders) > 1:
                remedy = "Stop all but the driver, or they will fight over the arm."
                detail = f"{topic} is published by {', '.join(senders)}"
                yield Finding("warning", "controller", detail, remedy)
            else:
                yield Finding("ok", "controller", f"{kind} on {topic}")


def _refuse_own_topics(node: Node, routes: Sequence[Route]) -> None:
    """The driver's record of its commands must not reach a controller by itself."""
    own = {node.resolve_topic_name(name) for name in ("joint_commands", "joint_states")}
    for route in routes:
        if (name := node.resolve_topic_name(route.name)) in own:
            raise TfpError(
                f"The robot takes commands on {name}, where the driver publishes for the recorder. "
                "Give the graph a namespace of its own, such as namespace:=tfp."
            )
