"""The simulator and driver nodes as real processes."""

import json
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CompressedImage, Image, JointState
from std_msgs.msg import String
from std_srvs.srv import SetBool, Trigger
from trajectory_msgs.msg import JointTrajectoryPoint

from driver_graph import Graph, details
from tfp_core.arm import ARM_TOPIC, arm_from_json
from tfp_core.sensing.images import decode_image
from tfp_core.sensing.stamps import stamp_ns
from tfp_driver.simulation.load import busy_cores
from tfp_driver.simulation.pacing import Pacer
from tfp_driver.simulation.parameters import SimulatorParameters
from tfp_driver.simulation.world import World
from tfp_msgs.msg import ActionChunk, EpisodeEvent, SimOutcome
from tfp_msgs.srv import ResetSim
from tfp_ros import qos
from tfp_ros.convert import to_header, to_joint_state
from tfp_sim import a1
from tfp_sim.scenes import make_scene


@pytest.fixture(scope="module")
def shared():
    with Graph() as graph:
        graph.simulator = graph.start("tfp_driver.simulator_node")
        graph.driver = graph.start("tfp_driver.driver_node", use_sim_time=True, home_speed_rad_s=1)
        graph.listen(SimOutcome, "sim/outcome", qos.LATCHED)
        yield graph
        assert graph.interrupt(graph.simulator) == graph.interrupt(graph.driver) == 0


@pytest.fixture
def graph(shared):
    shared.call(SetBool, "a1_driver/enable", data=False)
    shared.reset_ns = stamp_ns(shared.call(ResetSim, "sim/reset", seed=3).stamp)
    shared.enable()
    shared.until(lambda: shared.now_ns > shared.reset_ns and shared.status.enabled)
    return shared


def stamps(graph, topic):
    return [stamp_ns(message.header.stamp) for message in graph.heard[topic]]


def test_a_reset_moves_the_hold_and_a_chunk_is_followed(graph):
    graph.pass_time(0.2)
    with make_scene("tea_steeping") as scene:
        scene.reset(3)
        assert graph.last("joint_states") == pytest.approx(scene.joint_positions(), abs=1e-3)
    goal = graph.swing(0.2, 1)
    graph.until(lambda: graph.status.reason == "the last chunk ran out")
    graph.pass_time(0.3)
    assert graph.last("joint_states") == pytest.approx(goal, abs=1e-3)
    outcome = graph.heard["sim/outcome"][-1]
    assert outcome.seed == 3 and stamp_ns(outcome.reset_stamp) == graph.reset_ns
    assert 0 < float(details(outcome)["real_time_factor"]) < 1.1
    for request in ({"seed": -1}, {"options": [KeyValue(key="colour")]}):
        assert not graph.call(ResetSim, "sim/reset", **request).success


def test_the_clock_and_both_cameras_share_their_stamps(graph):
    topics = {"/clock": Clock, "camera/static/image_raw": Image, "camera/wrist/image_raw": Image}
    subscriptions = [graph.listen(kind, topic) for topic, kind in topics.items()]
    graph.until(lambda: all(len(graph.heard[topic]) > 30 for topic in topics))
    for subscription in subscriptions:
        graph.node.destroy_subscription(subscription)
    clock = [stamp_ns(message.clock) for message in graph.heard["/clock"]]
    static, wrist = (stamps(graph, topic) for topic in list(topics)[1:])
    assert np.median(np.diff(clock)) == 10_000_000 and clock[0] > 0
    assert np.median(np.diff(static)) == 30_000_000
    assert len({*static} & {*wrist} & {*clock} & {*stamps(graph, "joint_states")}) > 10
    assert decode_image(graph.heard["camera/wrist/image_raw"][-1]).shape == (120, 160, 3)


def test_bad_chunks_are_counted_and_reach_diagnostics(graph):
    graph.listen(DiagnosticArray, "/diagnostics")
    before, message = graph.status.chunks_refused, ActionChunk(header=to_header(graph.now_ns))
    graph.chunks.publish(message)
    message.trajectory.joint_names = list(a1.JOINT_NAMES)
    message.trajectory.points = [JointTrajectoryPoint(positions=[0.0] * n) for n in (7, 3)]
    graph.chunks.publish(message)
    graph.until(lambda: graph.status.chunks_refused == before + 2)

    def warned():
        graph.chunks.publish(message)
        reports = [status for array in graph.heard["/diagnostics"] for status in array.status]
        return [
            s.message for s in reports if s.level == DiagnosticStatus.WARN and "each" in s.message
        ]

    assert "needs a position for each" in graph.until(warned)[0]
    graph.pass_time(0.3)


def test_episode_ends_teleoperation_homing_and_stops(graph):
    events = graph.node.create_publisher(EpisodeEvent, "episode_events", qos.RELIABLE)
    teleop = graph.node.create_publisher(JointState, "teleop_command", qos.RELIABLE)
    graph.until(lambda: events.get_subscription_count() and teleop.get_subscription_count())
    graph.swing(0.2, 30, "first")
    events.publish(EpisodeEvent(episode_id="first", kind=EpisodeEvent.ENDED))
    graph.until(lambda: graph.status.reason == "the episode ended")
    graph.swing(0.2, 30, "second")

    def taken_over():
        teleop.publish(to_joint_state(graph.now_ns, a1.JOINT_NAMES, graph.last("joint_commands")))
        return graph.status.source == "teleop"

    graph.until(taken_over)
    graph.until(lambda: graph.status.reason == "teleoperation stopped")
    assert graph.trigger("home").success
    graph.until(lambda: details(graph.status)["pose"] == "home")
    arrived_ns = stamp_ns(graph.status.header.stamp)  # The joints' topic may have a backlog.
    graph.until(lambda: stamp_ns(graph.heard["joint_states"][-1].header.stamp) >= arrived_ns)
    assert graph.last("joint_states") == pytest.approx(a1.HOME, abs=2e-3)
    assert graph.trigger("stop").success
    graph.until(lambda: graph.status.state == "locked")
    assert "not enabled" in graph.trigger("park").message


def test_a_stalled_process_is_no_fault(graph):
    goal = graph.swing(0.3, 1.5)
    for process in (graph.driver, graph.simulator):
        process.send_signal(signal.SIGSTOP)
        resume_s = time.monotonic() + 0.4
        graph.until(lambda resume_s=resume_s: time.monotonic() > resume_s)
        process.send_signal(signal.SIGCONT)
    graph.until(lambda: graph.status.state != "following")
    assert graph.status.reason == "the last chunk ran out"
    graph.pass_time(0.5)
    assert graph.last("joint_commands") == pytest.approx(goal, abs=1e-4)


def test_doctor_reads_the_simulated_graph(graph):
    options = ["--namespace", graph.namespace, "--seconds", "2", "--wait", "60", "--json"]
    command = [sys.executable, "-m", "tfp_training", "doctor", *options]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    checks = {check["subject"]: check for check in json.loads(result.stdout)["checks"]}
    assert {"driver", "joint_states", "camera 'wrist'", "joint names"} <= checks.keys()


def test_a_simulated_a1_answers_under_both_names_and_publishes_its_arm(graph):
    for prefix in ("driver", "a1_driver"):
        assert graph.call(Trigger, f"{prefix}/stop").success
    graph.listen(String, ARM_TOPIC, qos.LATCHED)
    arm, workspace = arm_from_json(graph.until(lambda: graph.heard[ARM_TOPIC])[0].data)
    assert arm.joint_names == a1.JOINT_NAMES and workspace.clearance(arm.home) > 0


def test_a_best_effort_sender_is_heard(graph):
    sender = graph.node.create_publisher(ActionChunk, "action_chunk", qos.BEST_EFFORT)
    before = graph.status.chunks_refused
    graph.until(lambda: sender.publish(ActionChunk()) or graph.status.chunks_refused > before)
    graph.node.destroy_publisher(sender)


def test_the_simulator_runs_without_a_driver_and_compresses_and_delays_on_request():
    with Graph() as graph:
        settings = {"camera_formats": ["png", "raw"], "image_width": 64, "frame_delay_s": 1.5}
        graph.start("tfp_driver.simulator_node", **settings)
        graph.listen(CompressedImage, "camera/static/image_raw")
        graph.listen(Clock, "/clock")
        frames = graph.until(lambda: graph.heard["camera/static/image_raw"])
        assert decode_image(frames[0]).shape == (120, 64, 3)
        ages_ns = {}

        def thirty_ages():
            if clock := graph.heard["/clock"]:
                newest_ns = stamp_ns(frames[-1].header.stamp)
                ages_ns.setdefault(newest_ns, stamp_ns(clock[-1].clock) - newest_ns)
            return len(ages_ns) >= 30

        graph.until(thirty_ages)
        assert np.median(list(ages_ns.values())) > 1_000_000_000


def test_a_scene_with_events_of_its_own_starts_with_the_first_move():
    world = World(
        SimulatorParameters(scene="interception", cameras=(), camera_topics=(), camera_formats=())
    )
    pose, start_ns = world.scene.joint_positions(), world.now_ns
    for offset, elapsed_s in ((0, 0), (1e-3, 0.2), (0, 0.4)):
        world.command(world.scene_id, pose + offset)
        for _ in range(20):
            world.step()
        assert world.scene.time_s == elapsed_s
    assert world.now_ns - start_ns == 600_000_000 and world.waited_s == 0.2


def test_frames_come_at_the_camera_rate_less_those_dropped():
    world = World(SimulatorParameters(camera_rate_hz=17, frame_drop_probability=0.25))
    frames = [camera for _ in range(1000) for camera in world.step()]
    world.scene.close()
    assert frames.count("wrist") == pytest.approx(170 * 0.75, abs=15)
    assert frames.count("wrist") != frames.count("static")


def test_the_pacer_keeps_its_speed_and_does_not_race_after_a_stall():
    pacer = Pacer(0.01, 0.5, now_s=7.0)
    for _ in range(100):
        pacer.note_step(pacer.due_s)
    assert pacer.real_time_factor == pytest.approx(0.5)
    pacer.note_step(20.0)
    assert pacer.due_s == pytest.approx(19.95) and pacer.real_time_factor < 0.1


def test_busy_cores_spin_until_the_simulator_ends():
    with busy_cores(2) as children:
        assert [child.poll() for child in children] == [None, None]
    assert [child.returncode for child in children] == [-signal.SIGKILL] * 2
