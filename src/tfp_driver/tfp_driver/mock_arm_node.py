"""The mock arm in a ROS graph, with the names that ros2_control gives its topics and nodes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import rclpy
from rclpy.action import ActionServer, GoalResponse
from rclpy.node import Node
from sensor_msgs.msg import Image, JointState
from std_msgs.msg import String

from tfp_core.arm import Urdf
from tfp_core.bags.encode import encode_image
from tfp_driver.links.ros2_control import settings
from tfp_driver.links.ros2_control.outputs import MESSAGE_TYPES, action_type
from tfp_driver.links.ros2_control.settings import Route
from tfp_driver.simulation import controllers
from tfp_driver.simulation.mock_arm import MockArm
from tfp_ros import qos
from tfp_ros.convert import to_joint_state

_STEP_S = 0.01
_FRAME_S = 1 / 30
# For each kind of controller: its model, and the last word of its topic or action.
_CONTROLLERS: dict[str, tuple[type[controllers.ControllerModel], str]] = {
    settings.TRAJECTORY: (controllers.TrajectoryController, "joint_trajectory"),
    settings.POSITIONS: (controllers.ForwardController, "commands"),
    settings.JOINT_COMMANDS: (controllers.JointStateController, "joint_commands"),
    settings.GRIPPER: (controllers.GripperController, "gripper_cmd"),
    settings.PARALLEL_GRIPPER: (controllers.GripperController, "gripper_cmd"),
}


class ControllerNode(Node):
    """One controller, whose node is called `route.name`."""

    def __init__(self, route: Route, namespace: str, context: rclpy.Context | None) -> None:
        super().__init__(route.name, namespace=namespace, context=context)
        model, ending = _CONTROLLERS[route.kind]
        self.model: Any = model(route.joints, self._log)
        if route.kind in settings.TOPIC_KINDS:
            self.declare_parameter("joints", list(route.joints))
            kind = MESSAGE_TYPES[route.kind]
            self.create_subscription(kind, f"~/{ending}", self._receive, qos.BEST_EFFORT)
        else:
            self.declare_parameter("joint", route.joints[0])
            self._action = action_type(route.kind)
            self._server = ActionServer(
                self, self._action, f"~/{ending}", self._execute, goal_callback=self._judge
            )

    def _log(self, text: str) -> None:
        self.get_logger().error(text, throttle_duration_sec=1.0)

    def _receive(self, message: Any) -> None:
        self.model.receive(message, self.get_clock().now().nanoseconds)

    def _judge(self, goal: Any) -> GoalResponse:
        return GoalResponse.ACCEPT if self.model.accepts(goal) else GoalResponse.REJECT

    def _execute(self, handle: Any) -> Any:
        """Unlike the real controller, this ends a goal without waiting for the gripper."""
        self._receive(handle.request)
        handle.succeed()
        return self._action.Result()


class MockArmNode(Node):
    """Publishes `joint_states`, `robot_description` and a picture on each of `cameras`.

    Spin it together with `controller_nodes`.
    """

    def __init__(
        self,
        urdf: Urdf,
        routes: Sequence[Route],
        namespace: str = "",
        cameras: Sequence[str] = (),
        context: rclpy.Context | None = None,
    ) -> None:
        super().__init__("mock_arm", namespace=namespace, context=context)
        self.controller_nodes = [ControllerNode(route, namespace, context) for route in routes]
        self.arm = MockArm(urdf, [node.model for node in self.controller_nodes], self._now_ns())
        self._states = [
            self.create_publisher(JointState, "joint_states", qos.RELIABLE)
            for _ in self.arm.reports()
        ]
        self._cameras = [self.create_publisher(Image, topic, qos.RELIABLE) for topic in cameras]
        self._description = self.create_publisher(String, "robot_description", qos.LATCHED)
        self._description.publish(String(data=urdf.text))
        self.create_timer(_STEP_S, self._step)
        if cameras:
            self.create_timer(_FRAME_S, self._take_pictures)

    def _now_ns(self) -> int:
        return self.get_clock().now().nanoseconds

    def _step(self) -> None:
        now_ns = self._now_ns()
        self.arm.step(now_ns)
        for publisher, report in zip(self._states, self.arm.reports(), strict=True):
            message = to_joint_state(now_ns, report.names, report.positions)
            message.velocity = report.velocities
            publisher.publish(message)

    def _take_pictures(self) -> None:
        frame = encode_image(self._now_ns(), self.arm.picture(), "mock_arm")
        for publisher in self._cameras:
            publisher.publish(frame)

    def destroy_node(self) -> None:
        for node in self.controller_nodes:
            node.destroy_node()
        super().destroy_node()
