"""The driver node against a fake arm on the vendor's topics, over real ROS 2 and real ROS 1."""

import importlib.util
import json
import os
import select
from pathlib import Path

import numpy as np
import pytest
import yaml
from rclpy.action import ActionClient
from sensor_msgs.msg import JointState

from a1_driver.relay.names import TOPICS
from a1_heavy_arm import CUBE_AT_M, pick
from a1_live_bench import SEED, Bench
from a1_vendor_types import ros1_environment, ros1_md5, ros2_environment
from driver_graph import PATIENCE_S, Graph, details
from tfp_core.motion import Chunk
from tfp_driver.rig import load_rig
from tfp_msgs.action import RunEpisode
from tfp_msgs.msg import EpisodeEvent
from tfp_ros import qos
from tfp_ros.convert import chunk_message
from tfp_sim import a1


@pytest.fixture
def graph():
    with Graph() as graph:
        yield graph


@pytest.fixture
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("a1")  # short, because a socket's path must be


def assert_still(graph):
    graph.until(lambda: not graph.status.moving)
    graph.pass_time(0.1)
    command = graph.last("joint_commands")
    graph.pass_time(0.3)
    assert graph.last("joint_commands") == pytest.approx(command, abs=1e-5)


def start_episode(graph, client):
    graph.until(client.server_is_ready)

    def accepted():
        future = client.send_goal_async(RunEpisode.Goal())
        graph.until(future.done)
        return future.result().accepted and future.result()

    return graph.until(accepted)


def finish(graph, goal):
    future = goal.get_result_async()
    graph.until(future.done)
    return future.result().result


@pytest.mark.parametrize("link", ["ros2", "ros1"])
def test_tea_is_steeped_and_every_loss_ends_in_a_reported_hold(graph, folder, link):
    bench = Bench(graph, folder, link, clocked=not os.environ.get("TFP_TEST_REAL_TIME"))
    bench.start_driver()
    policy = graph.start(
        "tfp_policy.policy_node",
        checkpoint="tea_steeping",
        allow_simulated_checkpoint=True,
        slow_query_limit=0,
        use_sim_time=bench.clocked,
    )
    bench.assert_a_rival_is_named()
    client = ActionClient(graph.node, RunEpisode, "run_episode")
    graph.callback(client.destroy)
    graph.until(lambda: client.server_is_ready() and graph.heard["joint_states"] and bench.news)
    assert graph.status.link == link and not graph.status.simulated
    assert not bench.news["commanded"]
    graph.enable()

    bench.order(seed=SEED)
    goal = start_episode(graph, client)
    graph.until(lambda: bench.news["done"])
    goal.cancel_goal_async()
    finish(graph, goal)
    print(f"{link}: immersion {bench.news['quantities']}")
    assert bench.news["success"], (bench.news, graph.status)

    if link == "ros2":
        goal = start_episode(graph, client)
        graph.until(lambda: graph.status.state == "following")
        bench.order(mute=["wrist"])
        assert finish(graph, goal).reason == RunEpisode.Result.NO_OBSERVATIONS
        graph.until(lambda: graph.status.reason == "the episode ended")
        bench.order()
        start_episode(graph, client)
        graph.until(lambda: graph.status.state == "following")
        policy.kill()
        graph.until(lambda: graph.status.reason == "the last chunk ran out")
        assert_still(graph)
    policy.kill()

    graph.enable()
    graph.swing(0.2, 10)
    if link == "ros1":
        bench.relay.kill()
    else:
        bench.order(mute=["joint_states"])
    graph.until(lambda: graph.status.state == "fault")
    assert ("relay" if link == "ros1" else "no valid feedback") in graph.status.reason
    assert_still(graph)

    if link == "ros1":
        bench.start_relay()
    else:
        bench.order()
    graph.until(graph.ready)
    graph.swing(-0.1, 1, "after")
    assert graph.status.state == "fault" and "not enabled" in details(graph.status)["last_refusal"]
    graph.enable()
    goal = graph.swing(-0.1, 1, "after")
    graph.until(lambda: np.abs(graph.last("joint_states") - goal).max() < 0.003)
    assert graph.interrupt(bench.driver) == 0


@pytest.mark.parametrize("link", ["ros2", "ros1"])
def test_a_cube_is_picked_5_mm_too_low_and_then_an_error_brakes_the_arm(graph, folder, link):
    bench = Bench(graph, folder, link, clocked=True, cube=True)
    rig = yaml.safe_load(bench.rig.read_text())
    bench.rig.write_text(yaml.safe_dump({**rig, "table_margin_m": 0.01}))
    bench.start_driver("a1_fragile_driver")
    events = graph.node.create_publisher(EpisodeEvent, "episode_events", qos.RELIABLE)
    times_s, poses = pick(0.005)
    graph.enable()
    graph.pass_time(0.2)
    times_ns = graph.now_ns + (times_s * 1e9).astype(np.int64)
    graph.chunks.publish(chunk_message(Chunk(graph.now_ns, times_ns, a1.JOINT_NAMES, poses)))
    graph.until(lambda: graph.status.reason == "the last chunk ran out")
    graph.pass_time(0.3)
    assert bench.news["cube_m"] == pytest.approx([*CUBE_AT_M, 0.08], abs=0.006)
    commands = [message.position for message in graph.heard["joint_commands"]]
    assert 0.01 <= a1.tool_position(commands)[:, 2].min() < 0.011

    graph.until(events.get_subscription_count)
    goal = graph.swing(0.5, 10)
    graph.pass_time(1)
    events.publish(EpisodeEvent())
    if link == "ros2":  # Nothing else would hold the arm, so the driver stays.
        graph.until(lambda: "unexpected error" in graph.status.reason)
        assert_still(graph)
        graph.until(lambda: bench.driver.terminate() or bench.driver.poll() is not None)
    assert bench.driver.wait(PATIENCE_S) == 0
    assert graph.last("joint_commands")[0] < goal[0] - 0.2


def test_calibrate_finds_100_ms_of_lag_and_a_camera_that_is_600_ms_off(graph, folder):
    bench = Bench(graph, folder, "ros2", clocked=True, lag_s=0.1, late_s={"wrist": -0.6})
    bench.start_driver()
    graph.until(lambda: graph.heard["joint_states"] and graph.ready())
    rig = yaml.safe_load(bench.rig.read_text())
    rig["cameras"]["wrist"]["device"] = "elsewhere"  # so that an offset can be applied
    bench.rig.write_text(yaml.safe_dump(rig))
    result = bench.tfp("calibrate", bench.rig, "--step", "timing", typed="y\n")
    print(result.stdout)
    assert result.returncode == 0, result.stderr
    measured = load_rig(bench.rig)
    # The scene's servos add 30 ms, and the hops through the tracker at least 10 ms.
    assert 0.13 < measured.guards.actuation_delay_s < 0.2
    assert measured.cameras["wrist"].stamp_offset_s == pytest.approx(0.6, abs=0.02)
    assert measured.calibrated == ("timing",)
    graph.until(lambda: graph.status.state == "locked")


def assert_doctor_names_the_late_camera(bench):
    options = ["--rig", bench.rig, "--checkpoint", "tea_steeping", "--seconds", "2", "--wait", "60"]
    result = bench.tfp("doctor", *options, "--json")
    failures = [c for c in json.loads(result.stdout)["checks"] if c["level"] == "failure"]
    assert result.returncode == 1 and all(check["remedy"] for check in failures)
    wrist = [check["detail"] for check in failures if check["subject"] == "camera 'wrist'"]
    [late] = [detail for detail in wrist if " s behind " in detail]
    print(late)
    assert 0.55 < float(late.split()[3]) < 0.9  # The time to render and send a frame is in it.
    assert any("trained in simulation" in check["detail"] for check in failures)
    assert not bench.news["commanded"]


def test_a_session_in_real_time_from_doctor_to_ctrl_c_and_park(graph, folder):
    bench = Bench(graph, folder, "ros2", late_s={"wrist": -0.6})
    graph.until(lambda: bench.news)
    rig = yaml.safe_load(bench.rig.read_text())
    rig["guards"] |= {"home_speed_rad_s": 1.0, "home_lift_m": 0.02}
    rig["park_rad"] = park = [0.1, 1.4, -1.2, -1.57, 1.3, 0.0]
    bench.rig.write_text(yaml.safe_dump(rig))
    command = graph.node_command("tfp_driver.driver_node", robot="a1", rig=str(bench.rig))
    driver, terminal = graph.run_in_terminal(*command, env=bench.environment)
    screen = bytearray()

    def shows(text):
        while select.select([terminal], [], [], 0)[0]:
            screen.extend(os.read(terminal, 4096))
        return text in screen

    graph.until(lambda: shows(b"The arm is ready"))
    assert_doctor_names_the_late_camera(bench)
    graph.enable()
    graph.swing(0.3, 10)
    os.write(terminal, b"\x03")
    graph.until(lambda: shows(b"Press p to park"))
    assert_still(graph)
    assert not graph.trigger("home").success
    os.write(terminal, b"p")
    graph.until(lambda: shows(b"The arm is parked"))
    assert graph.until(lambda: driver.poll() is not None) and driver.returncode == 0
    graph.listen(JointState, TOPICS["joint_states"], 1)  # The arm's own word, with no driver left.
    graph.until(lambda: graph.heard[TOPICS["joint_states"]])
    assert graph.last(TOPICS["joint_states"])[:6] == pytest.approx(park, abs=0.01)


def test_the_ros1_stand_ins_have_the_vendors_checksums(folder):
    environment = ros1_environment(folder)
    assert ros1_md5(environment, "arm_control") == "19f36ff29f95cf7a6da164ce69c0a087"
    assert ros1_md5(environment, "gripper_position_control") == "dbfc87e504144f4078e11692fe88aff0"
    assert ros1_md5(environment, "status_stamped") == "6e3be6b3acaa4d25460958596a1f2bf0"


def test_the_stand_ins_cannot_shadow_an_sdk():
    ros2_environment()
    root = Path(__file__).parents[3]
    found = importlib.util.find_spec("signal_arm_msgs")
    assert found is None or root not in Path(found.origin).parents
    assert not any("signal_arm" in path.read_text() for path in root.glob("src/**/package.xml"))
    assert not list(root.glob("install/**/signal_arm*"))
