"""The recorder as a real process, over DDS."""

import os
import resource
import signal
import subprocess
import time

import pytest

pytest.importorskip("rclpy")

from std_srvs.srv import Trigger

from patience import wait_for
from recording_graph import CONFIG, STATIC, WRIST, NodeGraph, Sensors
from tfp_core.bags import Bag
from tfp_core.bags.quality import assess_take
from tfp_core.sensing.stamps import cdr_stamp_ns, to_s
from tfp_msgs.msg import EpisodeEvent
from tfp_ros import qos


def stamps(path, topic):
    with Bag(path) as bag:
        return [cdr_stamp_ns(m.data) for m in bag.messages([bag.resolve(topic)])]


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    graph = NodeGraph(tmp_path_factory.mktemp("recorder"), "running")
    try:
        process = graph.start_recorder()
        wait_for(graph.recorder, "the recorder")
        # The cameras come late, and one of them is best effort.
        yield graph, Sensors(graph, wrist_qos=qos.BEST_EFFORT), process
    finally:
        graph.close()


@pytest.fixture
def graph(tmp_path, request):
    graph = NodeGraph(tmp_path, request.node.name)
    yield graph
    graph.close()


def test_every_message_after_start_is_in_the_bag_at_its_own_stamp(running):
    graph, sensors, _ = running
    path = graph.succeed("start")
    first = len(sensors.sent[STATIC]) + 1
    wait_for(lambda: len(sensors.sent[STATIC]) > first + 25, "frames")
    assert "being recorded" in graph.call("recorder/start").message
    assert graph.succeed("save") == path
    for topic in (STATIC, "joint_states"):
        assert set(sensors.sent[STATIC][first : first + 15]) <= set(stamps(path, topic))
    with Bag(path) as bag:
        assert bag.complete and bag.take.outcome == "success"
        assert bag.topics[f"/{WRIST}/compressed"].type == "sensor_msgs/msg/CompressedImage"
        assert "jpeg" in bag.decode(next(bag.messages([bag.resolve(WRIST)]))).format
    assert graph.succeed("discard").parent.name == ".discarded" and not path.exists()
    assert graph.succeed("undo") == path


def test_a_rollout_keeps_its_episode_s_id_and_instruction(running):
    graph, _, _ = running
    events = graph.node.create_publisher(EpisodeEvent, "episode_events", qos.RELIABLE)
    path = graph.succeed("start")

    def described():
        events.publish(EpisodeEvent(kind=EpisodeEvent.STARTED, episode_id="e7", detail="Dip it."))
        with Bag(path) as bag:
            return bag.take.episode_id

    wait_for(described, "the event to reach the file")
    take = assess_take(graph.succeed("save")).take
    assert (take.episode_id, take.instruction) == ("e7", "Dip it.")


def test_an_unplugged_camera_is_named_at_once_and_spoils_only_its_take(running):
    graph, sensors, _ = running
    before = graph.record_for(0.3)
    graph.succeed("save")
    spoiled = graph.record_for(0.3)
    sensors.unplugged.add(WRIST)
    wait_for(lambda: "silent" in graph.streams()[WRIST].warnings, "the warning")
    graph.succeed("save")
    sensors.unplugged.clear()
    after = graph.record_for(0.3)
    graph.succeed("save")
    assert any(WRIST in note and "silent" in note for note in assess_take(spoiled).take.notes)
    for path in (before, after):
        report = assess_take(path, CONFIG)
        assert report.complete and len(report.streams) == 4


@pytest.mark.skipif(
    os.environ.get("ROS_DISTRO") == "humble", reason="Humble has no sequence numbers to count by"
)
def test_what_the_transport_loses_is_counted_exactly(running):
    graph, sensors, process = running
    path = graph.record_for(0.2)
    process.send_signal(signal.SIGSTOP)
    sensors.period_s = 0.001
    sent = len(sensors.sent[WRIST])
    wait_for(lambda: len(sensors.sent[WRIST]) > sent + 300, "more frames than any queue holds")
    sensors.period_s = 1 / 30
    process.send_signal(signal.SIGCONT)
    wait_for(lambda: all(graph.streams()[t].lost for t in (STATIC, WRIST)), "the count")
    graph.succeed("save")
    lost = assess_take(path).take.lost
    for topic in (STATIC, WRIST):
        kept = stamps(path, topic)
        due = [stamp for stamp in sensors.sent[topic] if kept[0] <= stamp <= kept[-1]]
        assert lost[f"{topic}/compressed"] == len(due) - len(kept) > 0


def test_two_recorders_on_one_folder_never_collide(running, graph):
    first, _, _ = running
    graph.start_recorder(output=str(first.folder / "takes"))
    Sensors(graph)
    paths = [graph.succeed("start"), first.succeed("start")]
    clients = [b.node.create_client(Trigger, "recorder/start") for b in (graph, first)]
    wait_for(lambda: all(client.service_is_ready() for client in clients), "both recorders")
    for _ in range(5):
        for recorder in (graph, first):
            recorder.succeed("save")
        starts = [client.call_async(Trigger.Request()) for client in clients]
        wait_for(lambda starts=starts: all(start.done() for start in starts), "both starts")
        paths += [start.result().message.splitlines()[0] for start in starts]
    for recorder in (graph, first):
        recorder.succeed("save")
    assert len(set(map(str, paths))) == 12
    assert all(assess_take(path).complete for path in paths)


def test_sigkill_loses_under_a_second_and_no_earlier_take(graph):
    process = graph.start_recorder()
    Sensors(graph)
    earlier = graph.record_for(0.2)
    graph.succeed("save")
    saved = {path: path.read_bytes() for path in earlier.iterdir()}
    killed = graph.record_for(1.5)
    # By the recorder's own last sign of life, so that a stalled machine does not count against it.
    alive_ns = graph.latest["recorder/status"].header.stamp
    process.kill()
    process.wait()
    alive_ns = min(time.time_ns(), alive_ns.sec * 10**9 + alive_ns.nanosec + 200_000_000)
    for topic in (STATIC, WRIST, "joint_states"):
        assert to_s(alive_ns - stamps(killed, topic)[-1]) < 1.0
    report = assess_take(killed)
    assert not report.complete and report.redo and report.take.task == CONFIG.name

    # Hearing the next recorder also shows that the killed one left no port of ours locked.
    saved |= {path: path.read_bytes() for path in killed.iterdir()}
    graph.start_recorder()
    wait_for(lambda: graph.recorder()["state"] == "idle", "the next recorder")
    assert {path: path.read_bytes() for path in saved} == saved
    assert {*earlier.iterdir(), *killed.iterdir()} == saved.keys()


def test_a_failing_disk_stops_the_take_and_ctrl_c_keeps_one(graph):
    process = graph.start_recorder(image_format="raw")
    Sensors(graph)
    failed = graph.record_for(0.2)
    # The kernel itself then refuses the writes, part-way through a record.
    size = sum(path.stat().st_size for path in failed.iterdir())
    unlimited = resource.prlimit(process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (size + 300_000, unlimited[1]))
    wait_for(lambda: graph.recorder()["state"] == "idle", "the take to stop")
    refusal = graph.call("recorder/save")
    assert not refusal.success and "File too large" in refusal.message
    assert stamps(failed, STATIC) and not assess_take(failed).complete

    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, unlimited)
    interrupted = graph.record_for(0.2)
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 0
    assert "stopped before the take was saved" in assess_take(interrupted).take.interrupted
    assert (interrupted / "metadata.yaml").exists()


def test_start_names_the_streams_that_are_missing(graph):
    graph.start_recorder(start_timeout_s=0.1)
    refusal = graph.call("recorder/start")
    assert not refusal.success and f"{WRIST}: nobody publishes it" in refusal.message
    assert not list((graph.folder / "takes").iterdir())


def test_a_hostile_task_name_is_refused_before_anything_is_written(graph):
    task = graph.folder / "task.yaml"
    task.write_text("extends: tea_steeping\nname: ../outside\n")
    process = graph.start_recorder({"stderr": subprocess.PIPE, "text": True}, task=str(task))
    _, errors = process.communicate(timeout=60)
    assert process.returncode == 2 and "may hold only" in errors and "Traceback" not in errors
    assert not [path for path in graph.folder.iterdir() if path.is_dir()]


def test_each_take_stores_the_goal_that_was_shown_for_it(graph):
    graph.start_recorder(task="timed_steeping")
    Sensors(graph)
    wait_for(graph.recorder, "the recorder")
    shown = []
    stored = []
    for ending in ("save_failure", "save", "save"):
        wait_for(lambda: graph.recorder()["state"] == "idle", "the next goal")
        shown.append(graph.recorder()["goal"])
        graph.record_for(0)
        with Bag(graph.succeed(ending)) as bag:
            stored.append((bag.take.goal["hold_s"], *bag.take.holds_s))
    assert shown == ["hold_s=16", "hold_s=16", "hold_s=5.3"]
    assert stored == [(16, 16), (16, 16), (5.3, 5.3)]
