"""The teleoperation node as a real process, with this test as its driver."""

import time

import pytest

pytest.importorskip("rclpy")

from diagnostic_msgs.msg import DiagnosticArray
from sensor_msgs.msg import JointState, Joy
from std_msgs.msg import String

from patience import wait_for
from recording_graph import NodeGraph
from servo_bus import FakeServos
from tfp_core.arm import ARM_TOPIC, arm_to_json
from tfp_msgs.msg import ArmStatus
from tfp_recorder.teleop.calibration import LeaderCalibration, save_calibration
from tfp_ros import qos
from tfp_ros.convert import to_joint_state
from tfp_ros.status import TELEOP_BUTTONS, TELEOP_KEYS, TELEOP_STATUS, values_of
from tfp_sim import a1


class Driver:
    """An arm that is at once where it is told, and whatever else `streams` holds, at 50 Hz."""

    def __init__(self, graph):
        self.graph = graph
        self.joints = a1.HOME.copy()
        self.streams = {}
        node = graph.node
        self._commands = node.create_publisher(JointState, "joint_commands", qos.RELIABLE)
        self._status = node.create_publisher(ArmStatus, "arm_status", qos.LATCHED)
        self._status.publish(ArmStatus(state=ArmStatus.HOLDING, enabled=True))
        self._arm = node.create_publisher(String, ARM_TOPIC, qos.LATCHED)
        self._arm.publish(String(data=arm_to_json(a1.A1)))
        node.create_subscription(JointState, "teleop_command", self._follow, qos.RELIABLE)
        graph.watch(TELEOP_STATUS, DiagnosticArray, qos.LATCHED)
        graph.watch(TELEOP_BUTTONS, String)
        graph.in_background(self._step)

    def _follow(self, message):
        assert tuple(message.name) == tuple(a1.JOINT_NAMES)
        self.joints[:] = message.position

    def _step(self):
        self._commands.publish(to_joint_state(time.time_ns(), a1.JOINT_NAMES, self.joints))
        for publisher, message in list(self.streams.items()):
            publisher.publish(message)
        time.sleep(0.02)

    def teleop(self, key):
        message = self.graph.latest.get(TELEOP_STATUS)
        return values_of(message.status[0])[key] if message else None

    def until(self, condition, what, attempt):
        """Repeat `attempt`: on a stalled machine the node rightly lets go, as if unplugged."""

        def done():
            attempt()
            deadline = time.monotonic() + 1
            return (
                wait_for(lambda: condition() or time.monotonic() > deadline, what) and condition()
            )

        wait_for(done, what)


@pytest.fixture
def driver(tmp_path, request):
    graph = NodeGraph(tmp_path, request.node.name)
    yield Driver(graph)
    graph.close()


def test_joy_jogs_and_presses_buttons_and_its_silence_holds(driver):
    pytest.importorskip("sdl2", reason="needs the 'gamepad' extra")
    graph = driver.graph
    graph.start("tfp_recorder.teleop_node", teleop="gamepad", gamepad_device=f"{graph.folder}/js0")
    wait_for(lambda: "No gamepad" in (driver.teleop("problem") or ""), "the missing pad's report")
    joy = graph.node.create_publisher(Joy, "joy", qos.BEST_EFFORT)
    start = a1.tool_position(driver.joints)

    driver.streams[joy] = Joy(axes=[0.0] * 8, buttons=[int(i == 6) for i in range(15)])
    wait_for(lambda: "15 buttons" in driver.teleop("problem"), "the other layout's report")
    assert TELEOP_BUTTONS not in graph.latest

    def grip():
        driver.streams[joy] = Joy(buttons=[0])
        wait_for(lambda: not driver.teleop("problem"), "the pad")
        joy.publish(Joy(buttons=[0]))
        driver.streams[joy] = Joy(buttons=[0, 0, 0, 0, 1])

    def squeeze():
        driver.until(lambda: driver.teleop("state") == "driving", "the dead-man", grip)
        driver.streams[joy] = Joy(axes=[0.0, 0.0, 0.0, 0.0, 1.0], buttons=[0, 0, 1, 0, 1])

    driver.until(lambda: a1.tool_position(driver.joints)[2] > start[2] + 0.02, "a rise", squeeze)
    assert a1.tool_position(driver.joints)[:2] == pytest.approx(start[:2], abs=3e-3)
    assert wait_for(lambda: graph.latest.get(TELEOP_BUTTONS), "the button").data == "marker"
    driver.streams.clear()
    wait_for(lambda: driver.teleop("problem") and driver.teleop("state") != "driving", "the hold")


def lead(driver, turn_leader):
    """Engage the clutch, then turn the leader's first joint on by 0.1 rad."""
    keys = driver.graph.node.create_publisher(String, TELEOP_KEYS, qos.RELIABLE)
    wait_for(lambda: (driver.teleop("state"), driver.teleop("problem")) == ("ready", ""), "teleop")

    def engage():
        if driver.teleop("state") != "driving":
            keys.publish(String(data="c"))

    def turn():
        driver.until(lambda: driver.teleop("state") == "driving", "the clutch", engage)
        assert driver.joints[1:] == pytest.approx(a1.HOME[1:])
        turn_leader()

    driver.until(lambda: abs(driver.joints[0]) > 0.05, "the arm to follow", turn)
    assert driver.joints[1:] == pytest.approx(a1.HOME[1:])


def test_a_feetech_leader_drives_the_arm_until_it_is_unplugged(driver, tmp_path):
    pytest.importorskip("scservo_sdk", reason="needs the 'leader' extra")
    servos = FakeServos(tmp_path / "leader")
    calibration = LeaderCalibration(
        port=str(servos.port),
        ids=tuple(range(7)),
        signs=(-1, 1, 1, 1, 1, 1),
        gripper_closed_counts=1800,
        gripper_open_counts=2400,
    )
    save_calibration(calibration, path := tmp_path / "leader.yaml")
    try:
        driver.graph.start(
            "tfp_recorder.teleop_node", teleop="leader", leader_calibration=str(path)
        )
        lead(driver, lambda: servos.counts.update({0: servos.counts[0] + 65}))
        assert driver.joints[0] < 0
    finally:
        servos.unplug()
    wait_for(lambda: str(servos.port) in driver.teleop("problem"), "the unplugged leader's report")
    wait_for(lambda: driver.teleop("state") != "driving", "the hold")


def test_a_joint_state_topic_drives_the_arm(driver):
    driver.graph.start("tfp_recorder.teleop_node", teleop="topic", leader_joints="a,b,c,d,e,f")
    leader = driver.graph.node.create_publisher(JointState, "leader/joint_states", qos.RELIABLE)
    angles = [1.0] * 6

    def turn():
        angles[-1] += 0.1
        driver.streams[leader] = to_joint_state(0, "fedcba", angles)

    turn()
    lead(driver, turn)
    assert driver.joints[0] > 0
