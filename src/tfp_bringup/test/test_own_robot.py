"""Two strangers' arms go from `tfp doctor` to a trial, with config files alone."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
from sensor_msgs.msg import JointState
from std_msgs.msg import String
from std_srvs.srv import Trigger

from control_arms import FIVE, FIVE_URDF, SEVEN, SEVEN_URDF
from control_graph import ControlGraph
from operator_terminal import OperatorTerminal
from tfp_core.bags import Bag
from tfp_core.sensing.stamps import stamp_ns, to_ns
from tfp_msgs.msg import ArmStatus
from tfp_ros import qos

SMALLEST_RIG = """\
arm: {urdf: five.urdf, joints: [pan, lift, elbow, flex, roll]}   # the path is relative to this file
link: ros2_control
ros2_control: {joint_states: /five/joint_states, trajectory: /five/arm_controller/joint_trajectory}
cameras: {}
"""
# Its URDF comes from robot_description, and its feedback is on the graph's own joint_states.
SEVEN_RIG = """\
arm: {grippers: [finger]}
link: ros2_control
ros2_control:
  trajectory: /arm/joint_trajectory
  controllers: [{positions: /hand/commands, joints: [finger]}]
home_rad: [0, 0.1, 0, 0.1, 0, 0.1, 0]
"""
# The machine that runs the tests may stall for longer than a robot's ever should, and a policy
# that has trained for seconds does not start exactly where the arm is.
PATIENT_GUARDS = """\
guards: {feedback_timeout_s: 10, teleop_timeout_s: 10, max_chunk_age_s: 10, tracking_grace_s: 5,
         chunk_timeout_s: 60, max_start_gap_rad: 1, home_speed_rad_s: 1, home_lift_m: 0}
"""
TASK = """\
name: wave
max_duration_s: 120
robot: {joints: [%s]}
cameras: [{name: front, topic: camera/image_raw, size: [32, 32]}]
model:
  relative_actions: true
  backbone: {conv_channels: [4], width: 16, blocks: 1, heads: 1, feedforward: 16, temperature: 0}
  memory: {channels: 4}
training: {steps: 30, warmup_steps: 1, ema_decay: 0.5, episodes_per_step: 1, queries_per_episode: 4}
"""
ON_THE_ROBOT = ("robot:=real", "rig:=rig.yaml")


@pytest.fixture
def graph(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TFP_SIM_DOMAIN_ID", "1")  # A real arm is refused in the simulator's domain.
    with ControlGraph("/") as graph:
        yield graph


def start_mock_arm(graph, name, urdf, *options):
    Path(f"{name}.urdf").write_text(urdf)
    graph.start("tfp", "mock-arm", f"{name}.urdf", "--camera", "/camera/image_raw", *options)


def consult_the_doctor(graph, *task):
    def passes():  # A stall of this machine is a gap in the streams, which it rightly fails.
        command = [
            "tfp",
            "doctor",
            *task,
            "--rig",
            "rig.yaml",
            "--seconds=1",
            "--wait=20",
            "--json",
        ]
        checks = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=False).stdout)
        print([check for check in checks["checks"] if check["level"] == "failure"])
        return checks["ok"] and checks["checks"]

    status = graph.listen(ArmStatus, "arm_status", qos.LATCHED)
    graph.until(lambda: status)
    checks = graph.until(passes)
    assert {"controller", "driver", "joint names"} <= {check["subject"] for check in checks}


def launch(graph, *words):
    terminal = OperatorTerminal(["tfp", "run", *words, *ON_THE_ROBOT], columns=200, rows=60)
    graph.peers.callback(terminal.close)
    graph.callback(lambda: print(" ".join(terminal.text.replace("▀", "").split())))
    return terminal


def stop(graph, terminal):
    terminal.type("\x03")
    graph.until(lambda: terminal.process.poll() is not None)
    assert terminal.process.returncode in (0, 130)


def record_takes(graph):
    """Jog the tool sideways in one take, and back in the next."""
    commands = graph.listen(JointState, "joint_commands")
    keys = graph.node.create_publisher(String, "teleop/keys", qos.RELIABLE)
    graph.enable()
    graph.until(lambda: commands and keys.get_subscription_count())
    for key in "ad":
        graph.until(lambda: graph.call(Trigger, "recorder/start").success)
        first = commands[-1]
        finger = graph.node.create_timer(0.05, lambda key=key: keys.publish(String(data=key)))

        def moved_enough(first=first):
            elapsed_ns = stamp_ns(commands[-1].header.stamp) - stamp_ns(first.header.stamp)
            turned_rad = np.abs(np.subtract(commands[-1].position, first.position)).max()
            return elapsed_ns > to_ns(1.5) and turned_rad > 0.1

        graph.until(moved_enough)
        graph.node.destroy_timer(finger)
        assert graph.call(Trigger, "recorder/save").success


def train():
    command = "tfp train wave.yaml --data data --out run --include redo"
    subprocess.run(command.split(), check=True)


def run_a_trial(graph, first_prompt):
    status = graph.listen(ArmStatus, "arm_status", qos.LATCHED)
    patience = ("slow_query_limit:=0", "silence_limit_s:=30")
    terminal = launch(graph, "wave.yaml", "checkpoint:=run", *patience)
    terminal.until(first_prompt)
    terminal.do("\n", "press Enter to start")
    terminal.do("\n", "Enter ends the trial")
    graph.until(lambda: status and status[-1].source == "policy" and status[-1].chunks_accepted > 5)
    terminal.do("\n", "Verdict")
    terminal.type("s")
    graph.until(lambda: terminal.process.poll() is not None)
    assert terminal.process.returncode == 0
    [trial] = json.loads(Path("outputs/wave/trials_001.json").read_text())["trials"]
    assert (trial["ended"], trial["verdict"]["success"]) == ("canceled", True)
    return trial["bag"]


def check_states(path, joints):
    """Every state is the whole arm's, in its order, and not one publisher's part."""
    with Bag(path) as bag:
        states = [bag.decode(message) for message in bag.messages([bag.resolve("joint_states")])]
    assert {tuple(state.name) for state in states} == {joints}
    assert np.isfinite([state.position for state in states]).all()


def test_a_five_joint_arm_with_the_smallest_rig(graph):
    start_mock_arm(graph, "five", FIVE_URDF, "--namespace", "five")
    Path("rig.yaml").write_text(SMALLEST_RIG)
    robot = launch(graph, "robot")
    consult_the_doctor(graph)
    stop(graph, robot)

    Path("rig.yaml").write_text(SMALLEST_RIG + PATIENT_GUARDS)
    Path("wave.yaml").write_text(TASK % ", ".join(FIVE))
    recording = launch(graph, "record", "task:=wave.yaml")
    record_takes(graph)
    stop(graph, recording)
    train()
    check_states(run_a_trial(graph, "press Enter to enable it"), FIVE)


def test_a_seven_joint_arm_with_a_gripper_on_our_own_joint_states(graph):
    controllers = (f"arm:trajectory:{','.join(SEVEN)}", "hand:positions:finger")
    start_mock_arm(graph, "seven", SEVEN_URDF, *(f"--controller={each}" for each in controllers))
    joints = (*SEVEN, "finger")
    Path("rig.yaml").write_text(SEVEN_RIG + PATIENT_GUARDS)
    Path("wave.yaml").write_text(TASK % ", ".join(joints))
    recording = launch(graph, "record", "task:=wave.yaml")
    consult_the_doctor(graph, "wave.yaml")
    record_takes(graph)
    stop(graph, recording)
    train()
    check_states(run_a_trial(graph, "press Enter to home"), joints)
