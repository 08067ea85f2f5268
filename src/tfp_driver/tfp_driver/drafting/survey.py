"""What a running robot shows of itself in the ROS graph. Nothing is sent to its controllers."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import partial

from sensor_msgs.msg import JointState
from std_msgs.msg import String

from tfp_core.sensing.joints import named_positions
from tfp_driver.links.ros2_control import settings
from tfp_driver.links.ros2_control.parameters import ControllerParameters
from tfp_driver.links.ros2_control.settings import Route
from tfp_driver.observer import Observer
from tfp_ros import qos

_ACTION_ENDING = "/_action/feedback"
_ACTIONS = {
    "control_msgs/action/GripperCommand_FeedbackMessage": settings.GRIPPER,
    "control_msgs/action/ParallelGripperCommand_FeedbackMessage": settings.PARALLEL_GRIPPER,
}
_IMAGES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
_ARM_STATUS = "tfp_msgs/msg/ArmStatus"
_JOINT_STATE = "sensor_msgs/msg/JointState"


@dataclass
class Survey:
    """Names are absolute. A controller that does not say its joints has none here."""

    descriptions: dict[str, str] = field(default_factory=dict)  # URDF by topic
    states: dict[str, dict[str, float]] = field(default_factory=dict)  # positions by topic
    controllers: list[Route] = field(default_factory=list)
    cameras: list[str] = field(default_factory=list)


class Surveyor:
    """Fills in a `Survey` of the topics under `namespace`."""

    def __init__(self, observer: Observer, namespace: str) -> None:
        self._observer = observer
        self._node = observer.node
        self._prefix = settings.resolve("", namespace)
        self._survey = Survey()
        self._followed: set[str] = set()
        self._controllers: dict[str, tuple[str, ControllerParameters]] = {}

    def listen(self, wait_s: float, seconds: float, needs_description: bool) -> Survey:
        """Wait up to `wait_s` for a robot to show itself, and `seconds` more for the rest of it."""
        survey = self._survey

        def has_appeared() -> bool:
            self._look()
            described = survey.descriptions or not needs_description
            return bool(described and survey.states and self._controllers)

        def has_answered() -> bool:
            self._look()
            return not any(parameters.awaited for _, parameters in self._controllers.values())

        self._observer.wait(wait_s, has_appeared)
        self._observer.wait(seconds, self._look)
        self._observer.wait(wait_s, has_answered)
        survey.controllers = [
            Route(kind, name, parameters.joints)
            for name, (kind, parameters) in sorted(self._controllers.items())
            if parameters.interface == "position"
        ]
        survey.states = {t: state for t, state in survey.states.items() if not self._is_ours(t)}
        return survey

    def _is_ours(self, topic: str) -> bool:
        """Whether `topic` is a running driver's copy of the robot's joints."""
        node = self._node
        for publisher in node.get_publishers_info_by_topic(topic):
            status = settings.resolve("arm_status", publisher.node_namespace)
            for other in node.get_publishers_info_by_topic(status):
                if other.node_name == publisher.node_name and other.topic_type == _ARM_STATUS:
                    return True
        return False

    def _look(self) -> None:
        for topic, types in self._node.get_topic_names_and_types():
            if topic.startswith(self._prefix) and topic not in self._followed:
                self._consider(topic, types[0])
        for _, parameters in self._controllers.values():
            parameters.poll()

    def _consider(self, topic: str, type_name: str) -> None:
        node = self._node
        word = topic.rpartition("/")[2]
        published = node.count_publishers(topic) > 0
        if kind := self._controller_kind(topic, type_name):
            name = topic.removesuffix(_ACTION_ENDING)
            self._controllers[name] = (kind, ControllerParameters(node, name))
        elif published and type_name == _JOINT_STATE and not _is_for_commands(topic):
            node.create_subscription(JointState, topic, partial(self._hear, topic), qos.BEST_EFFORT)
        elif published and word == "robot_description":
            node.create_subscription(String, topic, partial(self._read, topic), qos.LATCHED)
        elif published and type_name in _IMAGES:
            self._survey.cameras.append(topic)
        else:
            return
        self._followed.add(topic)

    def _controller_kind(self, topic: str, type_name: str) -> str:
        if type_name in _ACTIONS:
            return _ACTIONS[type_name] if self._node.count_publishers(topic) else ""
        if not self._node.count_subscribers(topic):
            return ""
        if type_name == "trajectory_msgs/msg/JointTrajectory":
            return settings.TRAJECTORY
        if type_name == "std_msgs/msg/Float64MultiArray" and topic.endswith("/commands"):
            return settings.POSITIONS
        # Our own driver takes `teleop_command`, and publishes `joint_commands`.
        ours = topic.endswith("/teleop_command") or self._node.count_publishers(topic)
        if type_name == _JOINT_STATE and _is_for_commands(topic) and not ours:
            return settings.JOINT_COMMANDS
        return ""

    def _hear(self, topic: str, message: JointState) -> None:
        self._survey.states.setdefault(topic, {}).update(named_positions(message))

    def _read(self, topic: str, message: String) -> None:
        self._survey.descriptions[topic] = message.data


def _is_for_commands(topic: str) -> bool:
    word = topic.rpartition("/")[2]
    return any(part in word for part in ("command", "cmd", "target", "desired"))
