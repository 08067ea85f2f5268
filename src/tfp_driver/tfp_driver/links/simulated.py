"""The simulator node's arm."""

from __future__ import annotations

import time
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from rclpy.node import Node
from sensor_msgs.msg import JointState

from tfp_core.sensing.stamps import stamp_ns, to_ns
from tfp_driver.links.base import Condition, Feedback, Hold, Link, Now
from tfp_driver.rig import Rig
from tfp_driver.simulation import FEEDBACK_TOPIC, TARGET_TOPIC
from tfp_ros import qos
from tfp_ros.convert import to_joint_state
from tfp_sim.a1 import JOINT_NAMES


class SimulatedLink(Link):
    """Calls `on_feedback` at each step of the simulator, which is the driver's cue to command."""

    name = "sim"
    simulated = True

    def __init__(self, node: Node, rig: Rig, on_feedback: Callable[[], None]) -> None:
        self.feedback: Feedback | None = None
        self._heard_ns, self._hold = 0, Hold()
        self._timeout_s, self._on_feedback = rig.guards.feedback_timeout_s, on_feedback
        self._publisher = node.create_publisher(JointState, TARGET_TOPIC, qos.RELIABLE)
        node.create_subscription(JointState, FEEDBACK_TOPIC, self._receive, qos.RELIABLE)

    def _receive(self, message: JointState) -> None:
        position, header = np.array(message.position), message.header
        if position.shape == (len(JOINT_NAMES),) and np.isfinite(position).all():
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

    def send(self, position: NDArray[np.float64], grant: int, now: Now) -> None:
        if self.feedback is not None:
            self._hold = Hold(tuple(position[:6].tolist()), float(position[6]))
            message = to_joint_state(now.motion_ns, JOINT_NAMES, position)
            # Lets the simulator ignore a hold that was meant for the scene before a reset.
            message.header.frame_id = self.feedback.scene
            self._publisher.publish(message)

    def close(self) -> None:
        """The topics close with their node."""
