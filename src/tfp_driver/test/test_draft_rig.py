"""`tfp draft-rig` writes a rig that loads, and says what it guessed."""

import threading

import pytest
from sensor_msgs.msg import JointState

from control_arms import FIVE, FIVE_URDF, LEFT, PAIR_URDF, RIGHT, SEVEN, SEVEN_URDF
from control_graph import ControlGraph
from tfp_core.arm import Urdf
from tfp_core.errors import TfpError
from tfp_driver.commands.draft_rig import command
from tfp_driver.drafting.draft import Draft
from tfp_driver.drafting.survey import Survey
from tfp_driver.links.ros2_control.settings import Route
from tfp_driver.rig import load_arm_of, load_rig
from tfp_msgs.msg import ArmStatus
from tfp_ros.convert import to_joint_state


def loaded(path):
    rig = load_rig(path)
    arm = load_arm_of(rig, path)
    return rig, arm, {route.name: route.joints for route in rig.ros2_control.routes(arm)}


def drafted(tmp_path, text, survey):
    draft = Draft(survey, Urdf(text))
    (tmp_path / "my #1.urdf").write_text(text)
    (tmp_path / "rig.yaml").write_text(draft.text("my #1.urdf"))
    return (*loaded(tmp_path / "rig.yaml"), " ".join(draft.guesses))


def test_a_running_pair_of_arms_is_drafted_and_nothing_is_overwritten(tmp_path, capsys):
    left = (*LEFT[::-1], "left_finger")
    path = tmp_path / "pair.yaml"
    with ControlGraph() as graph:
        graph.mock_arm(
            PAIR_URDF, f"l:positions:{','.join(left)}", f"r:trajectory:{','.join(RIGHT)}"
        )
        # A driver of ours, whose copy of the joints has the shorter name.
        graph.node.create_publisher(ArmStatus, "arm_status", 1)
        copies = graph.node.create_publisher(JointState, "copy", 1)
        copy = to_joint_state(1, [*left, *RIGHT], [0] * 5)
        graph.node.create_timer(0.05, lambda: copies.publish(copy))
        done = threading.Event()
        robot = threading.Thread(target=graph.until, args=[done.is_set])
        robot.start()
        graph.callback(robot.join)
        graph.callback(done.set)
        command(path, graph.namespace, seconds=2, wait=120)
    rig, arm, routes = loaded(path)
    assert rig.ros2_control.feedback_topics == (f"{graph.namespace}/joint_states",)
    assert routes == {
        f"{graph.namespace}/l/commands": left,
        f"{graph.namespace}/r/joint_trajectory": RIGHT,
    }
    assert [gripper.joint for gripper in arm.grippers] == ["left_finger"]
    assert "No controller moves right_finger" in capsys.readouterr().out
    text = path.read_text()
    with pytest.raises(TfpError, match="never overwritten"):
        command(path)
    assert path.read_text() == text


def test_one_controller_is_chosen_for_each_joint_and_the_rest_are_named(tmp_path):
    survey = Survey(
        states={"/joint_states": dict.fromkeys(SEVEN, 0.5), "/hand/states": {"finger": 0.0401}},
        controllers=[
            Route("positions", "/forward/commands", SEVEN),
            Route("trajectory", "/plain/joint_trajectory", SEVEN),
            Route("trajectory", "/scaled/joint_trajectory", SEVEN),
            Route("gripper", "/hand/gripper_cmd", ()),
        ],
    )
    rig, arm, routes, guesses = drafted(tmp_path, SEVEN_URDF, survey)
    assert routes == {"/scaled/joint_trajectory": SEVEN, "/hand/gripper_cmd": ("finger",)}
    assert rig.ros2_control.feedback_topics == ("/joint_states", "/hand/states")
    assert arm.home[:7].tolist() == [0.5] * 7
    assert arm.limits.velocity.max() == 1
    assert "/plain/joint_trajectory is left out" in guesses
    assert "/hand/gripper_cmd does not say its joints" in guesses


@pytest.mark.parametrize(
    ("survey", "cause"),
    [
        (Survey(states={"/joint_states": {"wheel": 0}}), "No JointState topic.*heard: wheel"),
        (Survey(states={"/joint_states": dict.fromkeys(FIVE, 0)}), "No position controller"),
    ],
)
def test_a_robot_that_shows_too_little_is_refused(survey, cause):
    with pytest.raises(TfpError, match=cause):
        Draft(survey, Urdf(FIVE_URDF))
