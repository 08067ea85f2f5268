"""The driver's own process on the mock arm, whose `joint_states` is the driver's name too."""

import math
import sys
from types import SimpleNamespace

import numpy as np
from sensor_msgs.msg import JointState
from trajectory_msgs.msg import JointTrajectory

from control_arms import SEVEN, SEVEN_URDF
from control_graph import ControlGraph, kill_group
from tfp_msgs.msg import ArmStatus
from tfp_ros import qos
from tfp_ros.convert import to_joint_state

RIG = """
arm: {grippers: [finger]}
link: ros2_control
ros2_control: {joint_states: joint_states, trajectory: arm/joint_trajectory}
guards: {feedback_timeout_s: 10, teleop_timeout_s: 10, tracking_grace_s: %s}
"""


def start(graph, tmp_path, grace_s):
    """A driver that has heard the arm, whose first joint is about to wrap."""
    mock = graph.mock_arm(SEVEN_URDF, "arm:trajectory")
    mock.arm.position[0] = 3.1
    (tmp_path / "rig.yaml").write_text(RIG % grace_s)
    driver = graph.start(
        *(sys.executable, "-m", "tfp_driver.driver_node", "--ros-args"),
        *("-r", f"__ns:={graph.namespace}", "-p", "robot:=real", "-p", f"rig:={tmp_path}/rig.yaml"),
    )
    robot = SimpleNamespace(
        mock=mock,
        driver=driver,
        sent=graph.listen(JointTrajectory, "arm/joint_trajectory"),
        states=graph.listen(JointState, "driver/joint_states"),
        status=graph.listen(ArmStatus, "arm_status", qos.LATCHED),
    )
    graph.until(lambda: len(robot.states) > 20 and robot.status)
    return robot


def keep_turning(graph):
    """Teleoperate the first joint to a target that stays ahead of its command."""
    commands = graph.listen(JointState, "joint_commands")
    graph.enable()
    graph.until(lambda: commands)
    targets = graph.node.create_publisher(JointState, "teleop_command", qos.RELIABLE)

    def publish():
        pose = np.array(commands[-1].position)
        pose[0] += 0.1
        targets.publish(to_joint_state(0, [*SEVEN, "finger"], pose))

    graph.node.create_timer(0.02, publish)


def test_feedback_never_loops_back_and_a_killed_driver_leaves_the_arm_at_rest(tmp_path):
    with ControlGraph() as graph:
        robot = start(graph, tmp_path, grace_s=5)
        assert not robot.sent
        keep_turning(graph)
        graph.until(lambda: robot.states[-1].position[0] > math.pi + 0.3)
        assert robot.states[-1].name == [*SEVEN, "finger"]
        publishers = graph.node.get_publishers_info_by_topic(f"{graph.namespace}/joint_states")
        assert {publisher.node_name for publisher in publishers} == {"mock_arm"}

        graph.until(lambda: robot.sent[-1].points[0].velocities[0] > 0.1)
        kill_group(robot.driver)
        arm = robot.mock.arm

        def rests_at_the_last_point():
            gaps = arm.position - robot.sent[-1].points[-1].positions
            return max(np.abs(gaps).max(), np.abs(arm.velocity).max()) < 1e-6

        graph.until(rests_at_the_last_point)
        assert arm.position[0] >= robot.sent[-1].points[0].positions[0] - 1e-6


def test_a_controller_that_ignores_commands_is_noticed_by_the_tracking_error(tmp_path):
    with ControlGraph() as graph:
        robot = start(graph, tmp_path, grace_s=0.1)
        robot.mock.controller_nodes[0].model.active = False
        keep_turning(graph)
        graph.until(lambda: robot.status[-1].state == ArmStatus.FAULT)
        assert "tracking error: axis_1" in robot.status[-1].reason
