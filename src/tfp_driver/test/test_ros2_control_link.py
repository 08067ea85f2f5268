"""The ros2_control link against the mock arm, over ROS."""

import importlib.util
import sys
import time
from types import SimpleNamespace

import numpy as np
import pytest
from trajectory_msgs.msg import JointTrajectory

from control_arms import FIVE, FIVE_URDF, LEFT, PAIR_URDF, RIGHT, SEVEN, SEVEN_URDF
from control_graph import ControlGraph
from tfp_core.arm import Arm, Urdf
from tfp_core.errors import TfpError
from tfp_core.sensing.stamps import to_ns
from tfp_driver.links.base import Command, Now
from tfp_driver.links.ros2_control.link import Ros2ControlLink
from tfp_driver.links.ros2_control.settings import Ros2Control

TRAJECTORY = "arm/joint_trajectory"
needs_control_msgs = pytest.mark.skipif(
    importlib.util.find_spec("control_msgs") is None, reason="control_msgs has no wheel"
)


@pytest.fixture
def graph():
    with ControlGraph() as graph:
        yield graph


def now(later_s=0.0):
    steady_ns = time.monotonic_ns() + to_ns(later_s)
    return Now(time.time_ns(), steady_ns, steady_ns)


def connect(graph, text, grippers=(), **keys):
    arm = Arm.from_urdf(Urdf(text), grippers=grippers)
    section = Ros2Control(joint_states="joint_states", **keys)
    link = Ros2ControlLink(graph.node, section, arm, timeout_s=600)
    graph.callback(link.close)
    return link


def resting(position, grant=1):
    return Command(np.array(position, float), np.zeros(len(position)), grant)


def move(graph, link, goal):
    """Command `goal` at the driver's rate, until the link's own feedback shows it."""
    graph.until(lambda: not link.poll(now()).unfit)
    link.send(resting(link.poll(now()).feedback.position, grant=0), now())
    grants = iter(range(1, 10**9))  # Each is a new enable, which is always sent.
    timer = graph.node.create_timer(0.01, lambda: link.send(resting(goal, next(grants)), now()))
    graph.until(lambda: np.allclose(link.poll(now()).feedback.position, goal, atol=1e-4))
    graph.node.destroy_timer(timer)
    return link.poll(now())


@pytest.mark.parametrize(
    ("kind", "topic", "holds", "brakes"),
    [
        ("trajectory", TRAJECTORY, True, True),
        ("positions", "arm/commands", True, False),
        ("joint_commands", "arm/joint_commands", False, False),
    ],
)
def test_each_kind_of_controller_moves_the_arm(graph, kind, topic, holds, brakes):
    graph.mock_arm(FIVE_URDF, f"arm:{kind}")
    link = connect(graph, FIVE_URDF, **{kind: topic})
    goal = (0.01, 0.02, 0.03, 0.04, 0.05)
    assert move(graph, link, goal).hold.arm == goal
    assert (link.holds_alone, link.brakes_alone) == (holds, brakes)
    assert link.feedback_topics == (f"{graph.namespace}/joint_states",)


def test_two_arms_have_a_controller_each(graph):
    left = [*LEFT, "left_finger"]
    right = ["right_finger", *RIGHT]
    graph.mock_arm(PAIR_URDF, f"l:trajectory:{','.join(left)}", f"r:positions:{','.join(right)}")
    controllers = [
        {"trajectory": "l/joint_trajectory", "joints": left},
        {"positions": "r/commands", "joints": right},
    ]
    link = connect(graph, PAIR_URDF, ["left_finger", "right_finger"], controllers=controllers)
    assert move(graph, link, [0.01, 0.02, 0.03, 0.04, 0.015, 0.025]).hold.grippers == (0.015, 0.025)
    assert not link.brakes_alone


@needs_control_msgs
@pytest.mark.parametrize("kind", ["gripper", "parallel_gripper"])
def test_a_gripper_action_gets_one_goal_and_a_rejection_is_a_fault(graph, kind):
    mock = graph.mock_arm(SEVEN_URDF, f"arm:trajectory:{','.join(SEVEN)}", f"jaw:{kind}:finger")
    keys = {"trajectory": TRAJECTORY, kind: "jaw/gripper_cmd", "max_effort": 5.0}
    link = connect(graph, SEVEN_URDF, ["finger"], **keys)
    goals = []
    model = mock.controller_nodes[1].model
    model.accepts = lambda goal: goals.append(goal) or len(goals) == 1
    move(graph, link, [*[0.01] * 7, 0.03])
    [command] = [goal.command for goal in goals]
    assert np.ravel(command.max_effort if kind == "gripper" else command.effort).tolist() == [5]
    link.send(resting([*[0.01] * 7, 0.01], grant=-1), now(1))
    assert "rejected a goal" in graph.until(lambda: link.voided(-1))
    link.send(resting([*[0.01] * 7, 0.01], grant=-2), now(2))
    assert not link.voided(-2)


def test_without_control_msgs_a_gripper_action_is_refused_with_the_remedy(graph, monkeypatch):
    monkeypatch.setitem(sys.modules, "control_msgs", None)
    keys = {"trajectory": TRAJECTORY, "gripper": "jaw/gripper_cmd"}
    with pytest.raises(TfpError, match="needs the ROS package control_msgs"):
        connect(graph, SEVEN_URDF, ["finger"], **keys)
    [finding] = Ros2ControlLink.check_installation(
        SimpleNamespace(ros2_control=Ros2Control(**keys))
    )
    assert finding.level == "failure" and "ros-$ROS_DISTRO-control-msgs" in finding.remedy


@pytest.mark.parametrize(
    ("controller", "keys", "cause"),
    [
        ("other:trajectory", {"trajectory": TRAJECTORY}, "nothing takes JointTrajectory on"),
        ("arm:trajectory:pan,lift", {"trajectory": TRAJECTORY}, "has the joints [pan, lift], but"),
        (f"arm:positions:{','.join(FIVE[::-1])}", {"positions": "arm/commands"}, "in its order"),
    ],
)
def test_a_controller_that_does_not_fit_the_rig_is_named(graph, controller, keys, cause):
    graph.mock_arm(FIVE_URDF, controller)
    link = connect(graph, FIVE_URDF, **keys)
    assert graph.until(lambda: cause in link.poll(now()).unfit)


def test_positions_never_go_to_a_velocity_controller(graph):
    [controller] = graph.mock_arm(FIVE_URDF, "arm:positions").controller_nodes
    controller.declare_parameter("interface_name", "velocity")
    link = connect(graph, FIVE_URDF, positions="arm/commands")
    assert graph.until(lambda: "positions for velocity commands" in link.poll(now()).unfit)


def test_commands_cannot_share_a_topic_with_the_drivers_record_of_them(graph):
    with pytest.raises(TfpError, match="namespace:=tfp"):
        connect(graph, FIVE_URDF, joint_commands="joint_commands")


def test_an_old_hold_is_not_sent_to_an_arm_that_was_moved_by_hand(graph):
    mock = graph.mock_arm(FIVE_URDF, "arm:trajectory")
    mock.controller_nodes[0].model.active = False
    mock.arm.position[0] = 1.0
    link = connect(graph, FIVE_URDF, trajectory=TRAJECTORY)
    sent = []
    graph.node.create_subscription(JointTrajectory, TRAJECTORY, sent.append, 10)
    graph.until(lambda: not link.poll(now()).unfit)
    for later_s, pan in ((0, 0.0), (600, 0.0), (601, 0.9)):
        link.send(resting([pan, 0, 0, 0, 0]), now(later_s))
    graph.until(lambda: sent and sent[-1].points[0].positions[0] == 0.9)
    assert [message.points[0].positions[0] for message in sent] == [0, 0.9]


def test_the_doctor_names_a_missing_controller_and_a_rival(graph):
    rig = SimpleNamespace(ros2_control=Ros2Control(trajectory=TRAJECTORY))

    def level():
        [finding] = Ros2ControlLink.check_graph(rig, graph)
        return finding.level

    assert level() == "failure"
    graph.mock_arm(FIVE_URDF, "arm:trajectory")
    connect(graph, FIVE_URDF, trajectory=TRAJECTORY)
    graph.until(lambda: level() == "ok")
    graph.node.create_publisher(JointTrajectory, TRAJECTORY, 1)
    graph.until(lambda: level() == "warning")
