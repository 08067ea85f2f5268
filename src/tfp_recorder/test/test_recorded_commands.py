"""Commands that are not a JointState, recorded by a real process over DDS."""

import time
from contextlib import closing

import pytest

pytest.importorskip("rclpy")

from builtin_interfaces.msg import Duration
from std_msgs.msg import Float64MultiArray, String
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from patience import wait_for
from recording_graph import CONFIG, NodeGraph, Sensors
from tfp_core.bags.quality import assess_take
from tfp_core.config import load_config
from tfp_ros import qos
from tfp_training.data.loading import load_episode

TARGETS = [0.001 * number for number in range(1, 8)]


def test_trajectories_and_arrays_become_labels_and_their_absence_is_said(tmp_path):
    task = tmp_path / "task.yaml"
    task.write_text("extends: tea_steeping\nrobot: {action_topics: [arm, hand]}\n")
    point = JointTrajectoryPoint(positions=TARGETS[:6], time_from_start=Duration(nanosec=10**7))
    sent = {
        "arm": JointTrajectory(joint_names=CONFIG.robot.joints[:6], points=[point]),
        "hand": Float64MultiArray(data=TARGETS[6:]),
    }
    graph = NodeGraph(tmp_path, "other_commands")
    try:
        graph.start_recorder(task=str(task))
        Sensors(graph)
        # In a context of its own, since a spinning node frees a publisher's type only later.
        with closing(NodeGraph(tmp_path, "other_commands")) as other:
            other.node.create_publisher(String, "hand", qos.RELIABLE)

            def answer_once_discovered():
                graph.record_for(0.1)
                answer = graph.call("recorder/save").message
                return "hand: nobody publishes it" not in answer and answer

            answer = wait_for(answer_once_discovered, "the recorder to discover the publisher")
        assert "It has no commands" in answer and "arm: nobody publishes it" in answer
        assert "hand: is published as std_msgs/msg/String" in answer

        publishers = {t: graph.node.create_publisher(type(sent[t]), t, qos.RELIABLE) for t in sent}

        def command():
            for topic, publisher in publishers.items():
                publisher.publish(sent[topic])
            time.sleep(0.03)

        graph.in_background(command)
        wait_for(lambda: all(graph.streams()[t].rate_hz for t in sent), "the commands")
        path = graph.record_for(0.5)
        assert not any(graph.streams()[topic].warnings for topic in sent)
        assert graph.call("recorder/save").message.endswith("Saved as a success.")
    finally:
        graph.close()
    assert assess_take(path).topics["/arm"].type == "trajectory_msgs/msg/JointTrajectory"
    assert load_episode(path, load_config(task)).actions[-1] == pytest.approx(TARGETS)
