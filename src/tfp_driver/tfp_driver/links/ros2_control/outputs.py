"""One command as the message or goal that each kind of controller takes."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from array import array
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rclpy.action import ActionClient
from rclpy.node import Node
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from tfp_core.arm import Arm
from tfp_core.errors import TfpError
from tfp_core.motion import Limits
from tfp_core.motion.limiter import Limiter
from tfp_core.sensing.stamps import NS_PER_S, to_ns, to_s
from tfp_driver.links.base import Command, Now
from tfp_driver.links.ros2_control import settings
from tfp_driver.links.ros2_control.settings import Route
from tfp_ros import qos
from tfp_ros.convert import to_duration, to_joint_state

MESSAGE_TYPES = {
    settings.TRAJECTORY: JointTrajectory,
    settings.POSITIONS: Float64MultiArray,
    settings.JOINT_COMMANDS: JointState,
}
ACTION_NAMES = {
    settings.GRIPPER: "GripperCommand",
    settings.PARALLEL_GRIPPER: "ParallelGripperCommand",
}

_POINT_GRID_NS = 1000
_SHORTEST_NS = to_ns(0.05)
_GOAL_INTERVAL_NS = to_ns(0.1)
_GOAL_DEADBAND = 0.01  # As a share of the gripper's range.
_REST_SPEED = 1e-4


def braking_trajectory(
    limits: Limits, position: NDArray[np.float64], velocity: NDArray[np.float64]
) -> JointTrajectory:
    """The command now, and then the follower's own way of braking from it.

    The next message replaces this one within a tick. If none comes, the arm stops along a path
    that the guards have already kept inside the limits and the box.

    The first point is due at once, because a controller joins a later one from the *measured*
    pose: replaced at every tick, such a trajectory would leave the arm creeping and sagging.
    The stamp is zero, which means "on arrival", so the robot's clock need not agree with ours.
    """
    limiter = Limiter(limits)
    state = (position.tolist(), velocity.tolist())
    # Between the instants at which joints stop, the controller's cubic splines are exact.
    stops_ns = (np.abs(velocity) / limits.acceleration * NS_PER_S).tolist()
    times_ns = {math.floor(stop_ns / _POINT_GRID_NS + 1) * _POINT_GRID_NS for stop_ns in stops_ns}
    points = []
    for time_ns in sorted({0, _SHORTEST_NS, *times_ns}):
        positions, velocities = limiter.brake(state, to_s(time_ns))
        points.append(
            JointTrajectoryPoint(
                positions=array("d", positions),
                velocities=array("d", velocities),
                time_from_start=to_duration(time_ns),
            )
        )
    return JointTrajectory(joint_names=list(limits.joint_names), points=points)


class GoalThrottle:
    """Says when a gripper's target, which moves at every tick, is worth a goal.

    The first target gets none: it is the measured opening, and would loosen a grip.
    """

    def __init__(self, span: float) -> None:
        self._deadband = _GOAL_DEADBAND * span
        self._sent: float | None = None
        self._sent_ns = -_GOAL_INTERVAL_NS

    def is_due(self, target: float, resting: bool, steady_ns: int) -> bool:
        if self._sent is None:
            self._sent = target
        changed = abs(target - self._sent) > self._deadband * (0.01 if resting else 1)
        if not changed or steady_ns - self._sent_ns < _GOAL_INTERVAL_NS:
            return False
        self._sent = target
        self._sent_ns = steady_ns
        return True


class Output(ABC):
    """The way to one controller."""

    def __init__(self, node: Node, route: Route, arm: Arm) -> None:
        self.route = route
        self.name = node.resolve_topic_name(route.name)
        self.refusal = ""  # Only an action ever says that it has refused.
        self._own = [arm.joint_names.index(joint) for joint in route.joints]
        every = arm.limits
        columns = (every.lower, every.upper, every.velocity, every.acceleration)
        self._limits = Limits(route.joints, *(column[self._own] for column in columns))

    @abstractmethod
    def absence(self) -> str:
        """Why no controller would hear a command, or nothing."""

    @abstractmethod
    def send(self, command: Command, now: Now) -> None: ...

    def close(self) -> None:  # noqa: B027
        """Topics close with their node."""


class TopicOutput(Output):
    """A trajectory `brakes` only if the whole arm can. Otherwise it stops where the rest does."""

    def __init__(self, node: Node, route: Route, arm: Arm, brakes: bool) -> None:
        super().__init__(node, route, arm)
        self._brakes = brakes
        self._type = MESSAGE_TYPES[route.kind]
        self._publisher = node.create_publisher(self._type, route.name, qos.RELIABLE)

    def absence(self) -> str:
        if self._publisher.get_subscription_count():
            return ""
        return (
            f"nothing takes {self._type.__name__} on {self.name}; start its controller, or "
            f"correct ros2_control.{self.route.kind} in the rig"
        )

    def send(self, command: Command, now: Now) -> None:
        position = command.position[self._own]
        if self.route.kind == settings.TRAJECTORY:
            velocity = command.velocity[self._own] if self._brakes else np.zeros_like(position)
            self._publisher.publish(braking_trajectory(self._limits, position, velocity))
        elif self.route.kind == settings.POSITIONS:
            self._publisher.publish(Float64MultiArray(data=position.tolist()))
        else:
            self._publisher.publish(to_joint_state(now.ros_ns, self.route.joints, position))


def action_type(kind: str) -> Any:
    """The class of a gripper's action. Only a rig that has one needs `control_msgs`."""
    try:
        from control_msgs import action

        return getattr(action, ACTION_NAMES[kind])
    except (ImportError, AttributeError) as error:
        raise TfpError(
            f"A {ACTION_NAMES[kind]} action needs the ROS package control_msgs, which is missing "
            "or too old, and has no wheel. Install ros-$ROS_DISTRO-control-msgs or build it from "
            "source (see docs/your-own-robot.md), or put the gripper under a trajectory controller."
        ) from error


class GripperOutput(Output):
    def __init__(self, node: Node, route: Route, arm: Arm) -> None:
        super().__init__(node, route, arm)
        self._type = action_type(route.kind)
        self._client = ActionClient(node, self._type, route.name)
        self._throttle = GoalThrottle(float(self._limits.upper[0] - self._limits.lower[0]))

    def absence(self) -> str:
        if self._client.server_is_ready():
            return ""
        return (
            f"nothing serves {self._type.__name__} at {self.name}; start its controller, or "
            f"correct ros2_control.{self.route.kind} in the rig"
        )

    def send(self, command: Command, now: Now) -> None:
        [joint] = self._own
        target = float(command.position[joint])
        resting = abs(command.velocity[joint]) < _REST_SPEED
        if self._throttle.is_due(target, resting, now.steady_ns):
            self._client.send_goal_async(self._goal(target)).add_done_callback(self._on_answer)

    def _goal(self, target: float) -> Any:
        goal = self._type.Goal()
        effort = self.route.max_effort
        if self.route.kind == settings.GRIPPER:
            goal.command.position = target
            goal.command.max_effort = effort
        else:
            goal.command.name = list(self.route.joints)
            goal.command.position = [target]
            goal.command.effort = [effort] if effort else []
        return goal

    def _on_answer(self, future: Any) -> None:
        # A goal's result is not read: a gripper that stalls on an object aborts it, and grips on.
        if not future.result().accepted:
            self.refusal = f"{self.name} rejected a goal; read its controller's log"

    def close(self) -> None:
        self._client.destroy()


def open_output(node: Node, route: Route, arm: Arm, brakes: bool) -> Output:
    if route.kind in settings.ACTION_KINDS:
        return GripperOutput(node, route, arm)
    return TopicOutput(node, route, arm, brakes)
