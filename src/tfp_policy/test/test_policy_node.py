import gc
import threading
import weakref

import numpy as np
import pytest
import rclpy
from rclpy.lifecycle import TransitionCallbackReturn
from rclpy.parameter import Parameter
from sensor_msgs.msg import Image, JointState

from policy_bench import STATES, STATIC, WRIST, Bench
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
    context, benches = rclpy.Context(), []
    context.init()

    def make_bench(path=checkpoint, **options):
        benches.append(Bench(context, path, **options))
        return benches[-1]

    yield make_bench
    for bench in benches:
        bench.close()
    context.shutdown()


@pytest.fixture
def gate(monkeypatch):
    """Inference waits while `open` is clear; `entered` says that it is waiting."""
    infer = OnnxRuntime.infer

    class Gate:
        open, entered, calls = threading.Event(), threading.Event(), 0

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
    bench = make()
    bench.start(episode_id="first", max_duration_s=2.0)
    first = [bench.observe(t) for t in (0.0, 0.1, 0.35, 0.75)]
    assert [state.dt_s for state in first] == [0.1, 0.1, 0.25, 0.4]
    assert list(first[2].streams) == [STATIC, WRIST, STATES]
    assert {stamp_ns(stamp) for stamp in first[2].stream_stamps} == {ns(0.35)}
    bench.until(lambda: len(bench.chunks) == 4 and bench.feedback)
    chunk = bench.chunks[-1]
    assert (chunk.episode_id, stamp_ns(chunk.header.stamp)) == ("first", ns(0.75))
    assert chunk.trajectory.header == chunk.header
    assert stamp_ns(chunk.trajectory.points[-1].time_from_start) == 1_500_000_000
    assert not bench.send().accepted
    bench.set_clock(2.0)
    result = bench.result()
    assert (result.reason, result.queries, result.duration_s) == ("max_duration", 4, 2.0)

    bench.start(t=0.0)  # the same stamps again, as when a bag loops
    again = bench.observe(0.0)
    assert (again.state, again.query_index) == (first[0].state, 0)
    assert again.episode_id not in ("", "first")
    assert bench.cancel().reason == "canceled"


def test_bad_stamps_are_reported_and_never_reach_the_memory(make):
    bench = make()
    bench.start()
    bench.observe(0.5)
    bench.set_clock(0.6)
    for t, stamp in [(0.51, 0), (0.52, ns(0.5)), (0.53, ns(-0.5)), (0.54, ns(3600))]:
        bench.publish(t, static=stamp)
    assert bench.observe(0.7).dt_s == 0.2
    assert bench.observe(1.7).dt_s == 1.0
    bench.until(lambda: "outside the trained range of 0.050 to 0.400" in bench.warnings())
    bench.until(lambda: all(why in bench.warnings() for why in ("zero", "backward", "future")))
    result = bench.cancel()
    assert (result.queries, result.rejected_stamps) == (3, 4)


def test_queries_too_slow_for_the_task_end_the_episode_and_say_what_to_do(make):
    bench = make()
    bench.start()
    for t in (0.0, 0.8, 1.6):
        bench.observe(t)
    bench.set_clock(2.4)
    bench.publish(2.4)
    result = bench.result()
    assert (result.reason, result.queries) == (RunEpisode.Result.TOO_SLOW, 3)
    assert "0.80 s apart" in result.detail and "slow_query_limit:=0" in result.detail
    # The driver brakes on this event.
    bench.until(lambda: any(e.kind == "ended" and "too_slow" in e.detail for e in bench.events))

    bench = make(slow_query_limit=0)
    bench.start()
    assert [bench.observe(t).query_index for t in (0.0, 0.8, 1.6, 2.4)] == [0, 1, 2, 3]


def test_an_episode_may_start_before_the_clock(make):
    bench = make()
    bench.start(t=None, max_duration_s=5.0)
    assert [bench.observe(t).dt_s for t in (0.0, 0.1)] == [0.1, 0.1]
    assert bench.cancel().reason == "canceled"


def test_a_rewound_clock_ends_the_episode(make):
    bench = make()
    bench.start(t=5.0)
    bench.observe(5.0)
    bench.set_clock(0.0)
    assert bench.result().reason == "clock_rewound"


def test_slow_inference_blocks_nothing_and_builds_no_backlog(make, gate, monkeypatch):
    decoded, decode = [], inputs.decode_image
    monkeypatch.setattr(inputs, "decode_image", lambda *m: decoded.append(m) or decode(*m))
    bench = make()
    assert gate.calls > 0  # warmed up before activation
    bench.start()
    gate.open.clear()
    bench.publish(0.0)
    bench.until(gate.entered.is_set)
    for t in (0.1, 0.2, 0.3):
        bench.set_clock(t)
        bench.publish(t)
    feed = bench.policy._goal.episode.feed
    bench.until(lambda: (found := feed.newest()) and set(found.stamps_ns.values()) == {ns(0.3)})
    gate.open.set()
    bench.until(lambda: len(bench.memory) == 2)
    assert [state.dt_s for state in bench.memory] == [0.1, 0.3]
    assert len(decoded) == 4


def test_a_result_for_an_ended_episode_is_dropped(make, gate):
    bench = make()
    bench.start()
    fresh = bench.observe(0.0)
    gate.open.clear()
    bench.set_clock(0.1)
    bench.publish(0.1)
    bench.until(gate.entered.is_set)
    old = bench.policy._goal.episode
    assert bench.cancel().queries == 1
    bench.start(t=0.0, episode_id="next")
    gate.open.set()
    old.join(60)
    bench.memory.clear()
    assert bench.observe(0.0).state == fresh.state
    bench.until(lambda: len(bench.chunks) == 2)
    assert [stamp_ns(chunk.header.stamp) for chunk in bench.chunks] == [ns(0.0)] * 2


def test_an_ended_episode_frees_its_messages_without_a_garbage_collection(make):
    bench = make()
    gc.disable()
    try:
        bench.start()
        bench.observe(0.0)
        feed = weakref.ref(bench.policy._goal.episode.feed)
        bench.cancel()
        bench.start()
        bench.until(lambda: feed() is None)
    finally:
        gc.enable()


def test_added_delay_is_on_the_nodes_clock(make, gate):
    bench = make(inference_delay_s=0.15)
    bench.start()
    calls = gate.calls
    bench.publish(0.0)
    bench.until(lambda: gate.calls > calls)
    bench.set_clock(0.15)
    bench.until(lambda: bench.memory)
    assert bench.memory[0].latency_s == 0.15


def test_a_best_effort_publisher_is_heard(make):
    bench, times = make(profile=qos.BEST_EFFORT), iter(np.arange(1, 10_000) / 100)
    bench.start(max_duration_s=1000.0)
    bench.until(lambda: bench.memory, lambda: (bench.set_clock(t := next(times)), bench.publish(t)))
    assert bench.memory[0].dt_s == 0.1


def feeding(bench, **offsets_s):
    times = iter(np.arange(1, 10_000) / 100)

    def feed():
        bench.set_clock(t := next(times))
        bench.publish(t, **{name: ns(t + offset) for name, offset in offsets_s.items()})

    return feed


def test_a_missing_topic_is_named(make):
    bench = make(topics={STATIC: Image, STATES: JointState}, startup_limit_s=0.5)
    bench.start(max_duration_s=1000.0)
    result = bench.result(feeding(bench))
    assert result.reason == "no_observations"
    assert f"{WRIST}: nobody publishes it" in result.detail
    bench.until(lambda: any(WRIST in d.status[0].message for d in bench.diagnostics))


def test_streams_that_never_pair_are_named_with_their_offset(make):
    bench = make()
    bench.until(
        lambda: any("0.60 s earlier" in d.status[0].message for d in bench.diagnostics),
        feeding(bench, wrist=-0.6),
    )
    assert f"{WRIST}: never pairs with {STATIC}" in bench.diagnostics[-1].status[0].message


def test_a_dead_camera_ends_the_episode(make):
    bench = make(silence_limit_s=1.2)
    bench.start(max_duration_s=1000.0)
    bench.observe(0.0)
    bench.node.destroy_publisher(bench.out.pop(WRIST))
    result = bench.result(feeding(bench))
    assert (result.reason, WRIST in result.detail) == ("no_observations", True)


def test_a_bad_message_only_lengthens_the_interval(make):
    bench = make()
    bench.start()
    bench.observe(0.0)
    bench.set_clock(0.1)
    bench.out[STATES].publish(encode_joint_state(ns(0.1), ["lift", "grip"], [0.0, 0.0])[:30])
    bench.out[STATIC].publish(encode_image(ns(0.1), picture(0.1))[:100])
    bench.until(lambda: f"{STATIC}: the message is not a valid" in bench.warnings())
    assert bench.observe(0.3).dt_s == 0.3


@pytest.mark.parametrize(
    ("status", "detail"),
    [
        ({"state": "fault", "enabled": False, "reason": "overcurrent"}, "overcurrent"),
        ({"state": "locked", "enabled": False, "reason": "stopped"}, "stopped"),
        ({"source": "teleop"}, "taken over by teleop"),
    ],
)
def test_losing_the_arm_ends_the_episode(make, status, detail):
    bench = make()
    bench.start()
    bench.report_arm(0.1)
    bench.report_arm(0.2, **status)
    result = bench.result()
    assert (result.reason, detail in result.detail) == ("driver_stopped", True)


def test_a_driver_that_takes_no_chunks_ends_the_episode(make):
    bench = make()
    bench.start(episode_id="mine", max_duration_s=100.0)
    bench.observe(0.0)
    for t, accepted in [(1, 1), (6, 2), (11, 2)]:
        bench.report_arm(t, episode_id="mine", chunks_accepted=accepted)
    assert bench.policy.busy
    bench.report_arm(13, episode_id="mine", chunks_accepted=2, reason="the hold latched")
    result = bench.result()
    assert (result.reason, "the hold latched" in result.detail) == ("driver_stopped", True)


@pytest.mark.parametrize("allowed", [False, True])
def test_a_real_arm_gets_a_simulated_checkpoint_only_by_override(make, allowed):
    bench = make(allow_simulated_checkpoint=allowed)
    bench.report_arm(0.0, simulated=False)
    assert bench.send().accepted == allowed


def test_lifecycle(make, checkpoint):
    bench = make(path="nowhere", activate_on_start=False)
    policy, success = bench.policy, TransitionCallbackReturn.SUCCESS
    assert all(
        policy.describe_parameter(name).description for name in PolicyParameters.model_fields
    )
    assert policy.trigger_configure() == TransitionCallbackReturn.FAILURE
    change = [Parameter("checkpoint", value=str(checkpoint))]
    assert policy.set_parameters(change)[0].successful
    assert policy.trigger_configure() == success
    assert not policy.set_parameters(change)[0].successful
    assert not bench.send().accepted
    assert policy.trigger_activate() == success
    assert not bench.send(max_duration_s=-1.0).accepted
    bench.start()
    assert policy.trigger_deactivate() == success
    assert bench.result().reason == "deactivated"
    assert policy.trigger_cleanup() == policy.trigger_configure() == policy.trigger_activate()
    bench.start()
    assert bench.observe(0.0).query_index == 0


def test_a_wrong_parameter_is_named(make):
    with pytest.raises(TfpError, match=r"threads: .*greater than or equal to 1"):
        make(threads=0)


def test_message_filters_feeds_the_same_core(make):
    pytest.importorskip("message_filters", reason="message_filters is not installed")
    states = []
    for synchronizer in ("aligner", "message_filters"):
        bench = make(synchronizer=synchronizer)
        bench.start()
        states.append([(m.dt_s, m.state) for m in map(bench.observe, (0.0, 0.25, 0.6))])
    assert states[0] == states[1]
