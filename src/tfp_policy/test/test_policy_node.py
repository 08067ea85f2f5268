import gc
import threading
import weakref

import numpy as np
import pytest
import rclpy
from rclpy.lifecycle import TransitionCallbackReturn
from rclpy.parameter import Parameter
from sensor_msgs.msg import Image, JointState

from policy_harness import STATES, STATIC, WRIST, Harness
from sample_takes import ns, picture
from tfp_core.bags.encode import encode_image, encode_joint_state
from tfp_core.errors import TfpError
from tfp_core.runtimes.onnx import OnnxRuntime
from tfp_core.sensing.stamps import stamp_ns
from tfp_msgs.action import RunEpisode
from tfp_policy import inputs
from tfp_policy.policy_parameters import PolicyParameters
from tfp_ros import qos
from tiny_policies import random_checkpoint


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    return random_checkpoint(tmp_path_factory.mktemp("policy"), origin="simulated").path


@pytest.fixture
def make(checkpoint):
    context = rclpy.Context()
    harnesses = []
    context.init()

    def make_harness(path=checkpoint, **options):
        harnesses.append(Harness(context, path, **options))
        return harnesses[-1]

    yield make_harness
    for harness in harnesses:
        harness.close()
    context.shutdown()


@pytest.fixture
def gate(monkeypatch):
    """Inference waits while `open` is clear; `entered` says that it is waiting."""
    infer = OnnxRuntime.infer

    class Gate:
        open = threading.Event()
        entered = threading.Event()
        calls = 0

    def gated(*arguments):
        Gate.calls += 1
        if not Gate.open.is_set():
            Gate.entered.set()
            Gate.open.wait(60)
        return infer(*arguments)

    Gate.open.set()
    monkeypatch.setattr(OnnxRuntime, "infer", gated)
    yield Gate
    Gate.open.set()


def test_an_episode_measures_time_and_the_next_starts_afresh(make):
    harness = make()
    harness.start(episode_id="first", max_duration_s=2.0)
    first = [harness.observe(t) for t in (0.0, 0.1, 0.35, 0.75)]
    assert [state.dt_s for state in first] == [0.1, 0.1, 0.25, 0.4]
    assert list(first[2].streams) == [STATIC, WRIST, STATES]
    assert {stamp_ns(stamp) for stamp in first[2].stream_stamps} == {ns(0.35)}
    harness.until(lambda: len(harness.chunks) == 4 and harness.feedback)
    chunk = harness.chunks[-1]
    assert (chunk.episode_id, stamp_ns(chunk.header.stamp)) == ("first", ns(0.75))
    assert chunk.trajectory.header == chunk.header
    assert stamp_ns(chunk.trajectory.points[-1].time_from_start) == 1_500_000_000
    assert not harness.send().accepted
    harness.set_clock(2.0)
    result = harness.result()
    assert (result.reason, result.queries, result.duration_s) == ("max_duration", 4, 2.0)

    harness.start(t=0.0)  # the same stamps again, as when a bag loops
    again = harness.observe(0.0)
    assert (again.state, again.query_index) == (first[0].state, 0)
    assert again.episode_id not in ("", "first")
    assert harness.cancel().reason == "canceled"


def test_bad_stamps_are_reported_and_never_reach_the_memory(make):
    harness = make()
    harness.start()
    harness.observe(0.5)
    harness.set_clock(0.6)
    for t, stamp in [(0.51, 0), (0.52, ns(0.5)), (0.53, ns(-0.5)), (0.54, ns(3600))]:
        harness.publish(t, static=stamp)
    assert harness.observe(0.7).dt_s == 0.2
    assert harness.observe(1.7).dt_s == 1.0
    harness.until(lambda: "outside the trained range of 0.050 to 0.400" in harness.warnings())
    harness.until(lambda: all(why in harness.warnings() for why in ("zero", "backward", "future")))
    result = harness.cancel()
    assert (result.queries, result.rejected_stamps) == (3, 4)


def test_queries_too_slow_for_the_task_end_the_episode_and_say_what_to_do(make):
    harness = make()
    harness.start()
    for t in (0.0, 0.8, 1.6):
        harness.observe(t)
    harness.set_clock(2.4)
    harness.publish(2.4)
    result = harness.result()
    assert (result.reason, result.queries) == (RunEpisode.Result.TOO_SLOW, 3)
    assert "0.80 s apart" in result.detail and "slow_query_limit:=0" in result.detail
    # The driver brakes on this event.
    harness.until(lambda: any(e.kind == "ended" and "too_slow" in e.detail for e in harness.events))

    harness = make(slow_query_limit=0)
    harness.start()
    assert [harness.observe(t).query_index for t in (0.0, 0.8, 1.6, 2.4)] == [0, 1, 2, 3]


def test_an_episode_may_start_before_the_clock(make):
    harness = make()
    harness.start(t=None, max_duration_s=5.0)
    assert [harness.observe(t).dt_s for t in (0.0, 0.1)] == [0.1, 0.1]
    assert harness.cancel().reason == "canceled"


def test_a_rewound_clock_ends_the_episode(make):
    harness = make()
    harness.start(t=5.0)
    harness.observe(5.0)
    harness.set_clock(0.0)
    assert harness.result().reason == "clock_rewound"


def test_slow_inference_blocks_nothing_and_builds_no_backlog(make, gate, monkeypatch):
    decoded = []
    decode = inputs.decode_image
    monkeypatch.setattr(inputs, "decode_image", lambda *m: decoded.append(m) or decode(*m))
    harness = make()
    assert gate.calls > 0  # warmed up before activation
    harness.start()
    gate.open.clear()
    harness.publish(0.0)
    harness.until(gate.entered.is_set)
    for t in (0.1, 0.2, 0.3):
        harness.set_clock(t)
        harness.publish(t)
    feed = harness.policy._goal.episode.feed
    harness.until(lambda: (found := feed.newest()) and set(found.stamps_ns.values()) == {ns(0.3)})
    gate.open.set()
    harness.until(lambda: len(harness.memory) == 2)
    assert [state.dt_s for state in harness.memory] == [0.1, 0.3]
    assert len(decoded) == 4


def test_a_result_for_an_ended_episode_is_dropped(make, gate):
    harness = make()
    harness.start()
    fresh = harness.observe(0.0)
    gate.open.clear()
    harness.set_clock(0.1)
    harness.publish(0.1)
    harness.until(gate.entered.is_set)
    old = harness.policy._goal.episode
    assert harness.cancel().queries == 1
    harness.start(t=0.0, episode_id="next")
    gate.open.set()
    old.join(60)
    harness.memory.clear()
    assert harness.observe(0.0).state == fresh.state
    harness.until(lambda: len(harness.chunks) == 2)
    assert [stamp_ns(chunk.header.stamp) for chunk in harness.chunks] == [ns(0.0)] * 2


def test_one_thread_warms_up_and_serves_every_episode_in_turn(make, gate, monkeypatch):
    infer, threads = OnnxRuntime.infer, []

    def noting(*arguments):
        threads.append(threading.current_thread())
        return infer(*arguments)

    monkeypatch.setattr(OnnxRuntime, "infer", noting)
    harness = make()
    harness.start()
    gate.open.clear()
    harness.publish(0.0)
    harness.until(gate.entered.is_set)
    harness.cancel()
    harness.start(t=0.1, episode_id="next")
    harness.publish(0.1)
    harness.until(harness.policy._goal.episode.newest_usable_ns)
    assert len(threads) == 4  # three to warm up, and the ended episode's, which is still running
    gate.open.set()
    harness.until(lambda: harness.memory)
    assert (harness.memory[0].episode_id, len(threads), len(set(threads))) == ("next", 5, 1)
    harness.policy.trigger_deactivate()
    harness.policy.trigger_cleanup()
    threads[0].join(60)
    assert not threads[0].is_alive()


def test_an_ended_episode_frees_its_messages_without_a_garbage_collection(make):
    harness = make()
    gc.disable()
    try:
        harness.start()
        harness.observe(0.0)
        feed = weakref.ref(harness.policy._goal.episode.feed)
        harness.cancel()
        harness.start()
        harness.until(lambda: feed() is None)
    finally:
        gc.enable()


def test_added_delay_is_on_the_nodes_clock(make, gate):
    harness = make(inference_delay_s=0.15)
    harness.start()
    calls = gate.calls
    harness.publish(0.0)
    harness.until(lambda: gate.calls > calls)
    harness.set_clock(0.15)
    harness.until(lambda: harness.memory)
    assert harness.memory[0].latency_s == 0.15


def test_a_best_effort_publisher_is_heard(make):
    harness = make(profile=qos.BEST_EFFORT)
    times = iter(np.arange(1, 10_000) / 100)
    harness.start(max_duration_s=1000.0)
    harness.until(
        lambda: harness.memory, lambda: (harness.set_clock(t := next(times)), harness.publish(t))
    )
    assert harness.memory[0].dt_s == 0.1


def feeding(harness, **offsets_s):
    times = iter(np.arange(1, 10_000) / 100)

    def feed():
        harness.set_clock(t := next(times))
        harness.publish(t, **{name: ns(t + offset) for name, offset in offsets_s.items()})

    return feed


def test_a_missing_topic_is_named(make):
    harness = make(topics={STATIC: Image, STATES: JointState}, startup_limit_s=0.5)
    harness.start(max_duration_s=1000.0)
    result = harness.result(feeding(harness))
    assert result.reason == "no_observations"
    assert f"{WRIST}: nobody publishes it" in result.detail
    harness.until(lambda: any(WRIST in d.status[0].message for d in harness.diagnostics))


def test_streams_that_never_pair_are_named_with_their_offset(make):
    harness = make()
    harness.until(
        lambda: any("0.60 s earlier" in d.status[0].message for d in harness.diagnostics),
        feeding(harness, wrist=-0.6),
    )
    assert f"{WRIST}: never pairs with {STATIC}" in harness.diagnostics[-1].status[0].message


def test_a_dead_camera_ends_the_episode(make):
    harness = make(silence_limit_s=1.2)
    harness.start(max_duration_s=1000.0)
    harness.observe(0.0)
    harness.node.destroy_publisher(harness.out.pop(WRIST))
    result = harness.result(feeding(harness))
    assert (result.reason, WRIST in result.detail) == ("no_observations", True)


def test_a_bad_message_only_lengthens_the_interval(make):
    harness = make()
    harness.start()
    harness.observe(0.0)
    harness.set_clock(0.1)
    harness.out[STATES].publish(encode_joint_state(ns(0.1), ["lift", "grip"], [0.0, 0.0])[:30])
    harness.out[STATIC].publish(encode_image(ns(0.1), picture(0.1))[:100])
    harness.until(lambda: f"{STATIC}: the message is not a valid" in harness.warnings())
    assert harness.observe(0.3).dt_s == 0.3


@pytest.mark.parametrize(
    ("status", "detail"),
    [
        ({"state": "fault", "enabled": False, "reason": "overcurrent"}, "overcurrent"),
        ({"state": "locked", "enabled": False, "reason": "stopped"}, "stopped"),
        ({"source": "teleop"}, "taken over by teleop"),
    ],
)
def test_losing_the_arm_ends_the_episode(make, status, detail):
    harness = make()
    harness.start()
    harness.report_arm(0.1)
    harness.report_arm(0.2, **status)
    result = harness.result()
    assert (result.reason, detail in result.detail) == ("driver_stopped", True)


def test_a_driver_that_takes_no_chunks_ends_the_episode(make):
    harness = make()
    harness.start(episode_id="mine", max_duration_s=100.0)
    harness.observe(0.0)
    for t, accepted in [(1, 1), (6, 2), (11, 2)]:
        harness.report_arm(t, episode_id="mine", chunks_accepted=accepted)
    assert harness.policy.busy
    harness.report_arm(13, episode_id="mine", chunks_accepted=2, reason="the hold latched")
    result = harness.result()
    assert (result.reason, "the hold latched" in result.detail) == ("driver_stopped", True)


@pytest.mark.parametrize("allowed", [False, True])
def test_a_real_arm_gets_a_simulated_checkpoint_only_by_override(make, allowed):
    harness = make(allow_simulated_checkpoint=allowed)
    harness.report_arm(0.0, simulated=False)
    assert harness.send().accepted == allowed


def test_lifecycle(make, checkpoint):
    harness = make(path="nowhere", activate_on_start=False)
    policy = harness.policy
    success = TransitionCallbackReturn.SUCCESS
    assert all(
        policy.describe_parameter(name).description for name in PolicyParameters.model_fields
    )
    assert policy.trigger_configure() == TransitionCallbackReturn.FAILURE
    change = [Parameter("checkpoint", value=str(checkpoint))]
    assert policy.set_parameters(change)[0].successful
    assert policy.trigger_configure() == success
    assert not policy.set_parameters(change)[0].successful
    assert not harness.send().accepted
    assert policy.trigger_activate() == success
    assert not harness.send(max_duration_s=-1.0).accepted
    harness.start()
    assert policy.trigger_deactivate() == success
    assert harness.result().reason == "deactivated"
    assert policy.trigger_cleanup() == policy.trigger_configure() == policy.trigger_activate()
    harness.start()
    assert harness.observe(0.0).query_index == 0


def test_a_wrong_parameter_is_named(make):
    with pytest.raises(TfpError, match=r"threads: .*greater than or equal to 1"):
        make(threads=0)


def test_message_filters_feeds_the_same_core(make):
    pytest.importorskip("message_filters", reason="message_filters is not installed")
    states = []
    for synchronizer in ("aligner", "message_filters"):
        harness = make(synchronizer=synchronizer)
        harness.start()
        states.append([(m.dt_s, m.state) for m in map(harness.observe, (0.0, 0.25, 0.6))])
    assert states[0] == states[1]
