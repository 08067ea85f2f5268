"""The driver node with `robot:=real`, against the mock of a ros2_control arm."""

import json
import subprocess
import sys

import pytest
import yaml
from std_msgs.msg import String
from trajectory_msgs.msg import JointTrajectory

from control_arms import FIVE, FIVE_URDF, SEVEN_URDF
from driver_graph import Graph, details
from tfp_core.arm import ARM_TOPIC, arm_from_json
from tfp_driver.tasks import OWN_STATE_TOPIC
from tfp_ros import qos

TFP = [sys.executable, "-m", "tfp_training"]
TRAJECTORY = "arm_controller/joint_trajectory"


def start_driver(graph, folder, arm, robot):
    topics = {"joint_states": f"{robot}/joint_states", "trajectory": f"{robot}/{TRAJECTORY}"}
    rig = {"arm": arm, "link": "ros2_control", "ros2_control": topics, "cameras": {}}
    (folder / "rig.yaml").write_text(yaml.safe_dump(rig))
    # A loaded machine is no fault of the arm.
    patience = {"feedback_timeout_s": 10, "tracking_grace_s": 5, "max_chunk_age_s": 10}
    return graph.start(
        "tfp_driver.driver_node", robot="real", rig=str(folder / "rig.yaml"), **patience
    )


def start_mock(graph, folder, text, robot):
    (folder / "arm.urdf").write_text(text)
    graph.run(*TFP, "mock-arm", folder / "arm.urdf", "--namespace", robot)


def test_the_smallest_rig_starts_locked_and_moves_once_enabled(tmp_path):
    with Graph() as graph:
        robot = f"{graph.namespace}/five"
        start_mock(graph, tmp_path, FIVE_URDF, robot)
        graph.listen(JointTrajectory, f"{robot}/{TRAJECTORY}")
        driver = start_driver(graph, tmp_path, {"urdf": "arm.urdf", "joints": list(FIVE)}, robot)
        graph.until(lambda: graph.ready() and len(graph.heard["joint_commands"]) > 20)
        assert graph.status.state == "locked" and not graph.heard[f"{robot}/{TRAJECTORY}"]
        assert details(graph.status)["guards_off"] == "box, table_height_m, home_rad, park_rad"
        graph.enable()
        assert "no home pose" in graph.trigger("home").message
        graph.next_status()
        goal = graph.swing(0.15, 1)
        graph.until(lambda: graph.last("joint_states") == pytest.approx(goal, abs=1e-3))
        assert graph.interrupt(driver) == 0


def test_the_urdf_may_come_later_from_a_robot_that_has_the_drivers_own_topic(tmp_path):
    with Graph() as graph:
        start_driver(graph, tmp_path, {"grippers": ["finger"]}, graph.namespace)
        graph.until(lambda: graph.node.count_subscribers(f"{graph.namespace}/robot_description"))
        start_mock(graph, tmp_path, SEVEN_URDF, graph.namespace)
        graph.listen(String, ARM_TOPIC, qos.LATCHED)
        arm, workspace = arm_from_json(graph.until(lambda: graph.heard[ARM_TOPIC])[0].data)
        assert (arm.dof, len(arm.grippers), workspace) == (7, 1, None)
        graph.until(graph.ready)
        senders = graph.node.get_publishers_info_by_topic(f"{graph.namespace}/joint_states")
        assert "driver" not in [sender.node_name for sender in senders]

        options = ["--namespace", graph.namespace, "--seconds", "1", "--wait", "60", "--json"]
        command = [*TFP, "doctor", "--rig", tmp_path / "rig.yaml", *options]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        checks = {check["subject"]: check for check in json.loads(result.stdout)["checks"]}
        assert checks["joint names"]["detail"] == ", ".join(arm.joint_names)
        assert checks["rig"]["level"] == "ok" and {OWN_STATE_TOPIC, "controller"} <= checks.keys()
