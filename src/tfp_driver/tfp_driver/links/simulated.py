"""The simulator node's arm, reached directly or through its trajectory controller."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

import numpy as np
from rclpy.node import Node
from sensor_msgs.msg import JointState
from trajectory_msgs.msg import JointTrajectory

from tfp_core.arm import Arm
from tfp_core.sensing.stamps import stamp_ns, to_ns
from tfp_driver.links.base import Command, Condition, Feedback, Hold, Link, Now
from tfp_driver.links.ros2_control.outputs import braking_trajectory
from tfp_driver.rig import Rig
from tfp_driver.simulation import FEEDBACK_TOPIC, TARGET_TOPIC, TRAJECTORY_TOPIC
from tfp_ros import qos
from tfp_ros.convert import to_header, to_joint_state


class SimulatedLink(Link):
    """Calls `on_feedback` at each step of the simulator, which is the driver's cue to command."""

    name = "sim"
    simulated = True
    sends_before_enable = True
    _output: tuple[type, str] = (JointState, TARGET_TOPIC)

    def __init__(self, node: Node, rig: Rig, arm: Arm, on_feedback: Callable[[], None]) -> None:
        self.feedback: Feedback | None = None
        self._arm = arm
        self._heard_ns = 0
        self._hold = Hold()
        self._timeout_s = rig.guards.feedback_timeout_s
        self._on_feedback = on_feedback
        self._publisher = node.create_publisher(*self._output, qos.RELIABLE)
        node.create_subscription(JointState, FEEDBACK_TOPIC, self._receive, qos.RELIABLE)

    def _receive(self, message: JointState) -> None:
        position = np.array(message.position)
        if position.shape == (len(self._arm.joint_names),) and np.isfinite(position).all():
            header = message.header
            velocity = np.array(message.velocity)
            self.feedback = Feedback(stamp_ns(header.stamp), position, velocity, header.frame_id)
            self._heard_ns = time.monotonic_ns()
            self._on_feedback()

    def poll(self, now: Now) -> Condition:
        if self.feedback is None:
            return Condition(unfit="no feedback has come from the simulator yet")
        if now.steady_ns - self._heard_ns > to_ns(self._timeout_s):
            silence = f"no feedback from the simulator for over {self._timeout_s:g} s"
            return Condition(self.feedback, silence)
        return Condition(self.feedback, hold=self._hold)

    def send(self, command: Command, now: Now) -> None:
        if self.feedback is not None:
            position = tuple(command.position.tolist())
            self._hold = Hold(position[: self._arm.dof], position[self._arm.dof :])
            message = self._message(command)
            # Tells the simulator which step this answers, and lets it ignore a hold that was
            # meant for the scene before a reset.
            message.header = to_header(now.motion_ns, self.feedback.scene)
            self._publisher.publish(message)

    def _message(self, command: Command) -> Any:
        return to_joint_state(0, self._arm.joint_names, command.position)

    def close(self) -> None:
        """The topics close with their node."""


class SimulatedRos2ControlLink(SimulatedLink):
    """Sends the trajectories that a real arm would get, but in step with the simulator."""

    name = "ros2_control"
    brakes_alone = True
    _output = (JointTrajectory, TRAJECTORY_TOPIC)

    def _message(self, command: Command) -> Any:
        return braking_trajectory(self._arm.limits, command.position, command.velocity)
