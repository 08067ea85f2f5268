"""A short-lived node with which a command looks in on a running graph."""

from __future__ import annotations

import contextlib
import os
import re
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import rclpy
from rclpy.exceptions import InvalidTopicNameException
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions
from std_msgs.msg import String

from tfp_core.arm import Arm, Urdf
from tfp_core.errors import TfpError
from tfp_driver.rig import Rig, load_arm_of
from tfp_msgs.msg import ArmStatus
from tfp_ros import qos
from tfp_ros.environment import transport_environment

START_THE_ROBOT = (
    "Start the robot in another terminal (tfp run robot robot:=real rig:=FILE), and use its "
    "namespace and ROS_DOMAIN_ID here."
)


class Observer:
    """Spins only while its caller waits."""

    def __init__(self, node: Node, executor: SingleThreadedExecutor) -> None:
        self.node = node
        self._executor = executor
        self.status: ArmStatus | None = None
        node.create_subscription(ArmStatus, "arm_status", self._on_status, qos.LATCHED)

    def _on_status(self, message: ArmStatus) -> None:
        self.status = message

    def wait(self, timeout_s: float, condition: Callable[[], object] = lambda: False) -> bool:
        """Spin until `condition` holds. False if the time ran out first."""
        deadline_s = time.monotonic() + timeout_s
        while not condition():
            if (left_s := deadline_s - time.monotonic()) <= 0:
                return False
            self._executor.spin_once(timeout_sec=min(left_s, 0.05))
        return True

    def latched_text(self, topic: str, timeout_s: float) -> str | None:
        """The text of a latched `String` topic, or None if none came in time."""
        messages: list[String] = []
        try:
            subscription = self.node.create_subscription(
                String, topic, messages.append, qos.LATCHED
            )
        except InvalidTopicNameException as error:
            raise TfpError(f"'{topic}' is not a ROS topic name.") from error
        try:
            return str(messages[-1].data) if self.wait(timeout_s, lambda: messages) else None
        finally:
            self.node.destroy_subscription(subscription)

    def arm_of(self, rig: Rig, path: Path, timeout_s: float) -> Arm:
        """The arm of the rig at `path`, with the running robot's URDF if the rig asks for that."""
        topic = rig.arm.description_topic
        text = self.latched_text(topic, timeout_s) if topic else None
        return load_arm_of(rig, path, None if text is None else Urdf(text, topic))

    def call(self, kind: Any, service: str, timeout_s: float, **fields: object) -> Any:
        """The service's response, or None if none came in time."""
        client = self.node.create_client(kind, service)
        try:
            if not self.wait(timeout_s, client.service_is_ready):
                return None
            future = client.call_async(kind.Request(**fields))
            return future.result() if self.wait(timeout_s, future.done) else None
        finally:
            self.node.destroy_client(client)


def detail(status: ArmStatus | None, key: str) -> str:
    """One of the driver's `values`, or nothing."""
    values = () if status is None else status.values
    return next((str(item.value) for item in values if item.key == key), "")


@contextlib.contextmanager
def observe(name: str, namespace: str) -> Iterator[Observer]:
    """Join the caller's ROS domain. ROS stays up on Ctrl-C, so the arm can still be stopped."""
    namespace = namespace.strip("/")
    if not re.fullmatch(r"([A-Za-z_]\w*(/[A-Za-z_]\w*)*)?", namespace, re.ASCII):
        raise TfpError(f"--namespace {namespace} is not a ROS name. Use letters, digits and '_'.")
    os.environ.update(transport_environment())
    context = rclpy.Context()
    rclpy.init(args=[], context=context, signal_handler_options=SignalHandlerOptions.NO)
    node = rclpy.create_node(name, namespace=f"/{namespace}", context=context)
    executor = SingleThreadedExecutor(context=context)
    executor.add_node(node)
    try:
        yield Observer(node, executor)
    finally:
        node.destroy_node()
        context.try_shutdown()
