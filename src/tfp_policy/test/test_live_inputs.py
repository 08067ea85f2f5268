"""The live node makes the observations that training makes of the same messages in a bag."""

from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest
import rclpy
from rclpy.serialization import serialize_message
from sensor_msgs.msg import Image

import sample_takes as takes
from policy_harness import STATES, STATIC, WRIST, Harness
from sample_takes import CONFIG, ns, ticks
from tfp_core.bags.encode import encode_image, encode_joint_state
from tfp_core.config import TaskConfig
from tfp_core.sensing.stamps import stamp_ns
from tfp_policy.inputs import Inputs
from tfp_ros.convert import to_header
from tfp_ros.wiring import wire
from tfp_training.data.loading import load_episode
from tiny_policies import random_checkpoint


@pytest.fixture
def context():
    context = rclpy.Context()
    context.init()
    yield context
    context.shutdown()


@pytest.fixture
def hear(context):
    """Hands rows to `Inputs` as its subscriptions would. Returns it and every observation."""
    node = rclpy.create_node("inputs", context=context)

    def run(rows, config=CONFIG):
        inputs = Inputs(node, config, None)
        observations = {}
        inputs._clock = SimpleNamespace(now=lambda: SimpleNamespace(nanoseconds=log_ns))
        receivers = {stream.topic: stream._callback for stream in inputs._streams}
        for topic, _, log_ns, data in rows:  # noqa: B007
            if topic.lstrip("/") in receivers:
                receivers[topic.lstrip("/")](data)
            if found := inputs.feed.newest():
                observations[found.stamp_ns] = inputs.decode(found)
        return inputs, observations

    yield run
    node.destroy_node()


def publisher(names, rate_hz, duration_s=1.0, topic=takes.STATES, late_s=0.0):
    """Each position is its own stamp in seconds, so it shows which message was used."""
    times = ticks(rate_hz, duration_s)
    rows = takes.joints(topic, times, names, move=lambda t: [t] * len(names))
    return [(topic, kind, log_ns + round(late_s * 1e9), data) for _, kind, log_ns, data in rows]


def configured(**camera):
    cameras = [{**each, **camera} for each in takes.SETTINGS["cameras"]]
    return TaskConfig.model_validate({**takes.SETTINGS, "cameras": cameras})


@pytest.mark.parametrize(
    ("states", "grip_hz"),
    [
        (publisher(["lift"], 50) + publisher(["grip"], 47), 47),
        (publisher(["lift"], 50) + publisher(["grip"], 47, late_s=0.03), 47),
        (publisher(["grip", "lift"], 50) + publisher(["head_pan", "head_tilt"], 47), 50),
    ],
    ids=["shared_joint_topic", "stamps_interleave_out_of_order", "unrelated_joint_publisher"],
)
def test_publishers_that_share_a_topic_are_merged_as_in_a_bag(hear, tmp_path, states, grip_hz):
    rows = takes.messages(1.0, states=states)
    inputs, live = hear(rows)
    assert list(live) == [ns(t) for t in ticks(10, 1.0)] and not inputs.feed.rejected()
    truth = [[n / 10, n * grip_hz // 10 / grip_hz] for n in range(11)]
    np.testing.assert_allclose([observation.state for observation in live.values()], truth)
    robot = CONFIG.robot.model_copy(update={"action_source": "future_states"})
    bag = takes.write_take(tmp_path / "bag", rows)
    offline = load_episode(bag, CONFIG.model_copy(update={"robot": robot}))
    np.testing.assert_allclose(offline.states, truth, atol=1e-6)


def test_a_publisher_that_stops_is_named_and_its_joints_are_not_held(hear):
    states = publisher(["lift"], 50) + publisher(["grip"], 50, duration_s=0.3)
    inputs, live = hear(takes.messages(1.0, states=states))
    assert max(live) == ns(0.5)
    assert f"{STATES} (grip): never pairs" in inputs.explain()[0]


def test_a_joint_that_nobody_publishes_is_named(hear):
    inputs, live = hear(takes.messages(1.0, states=publisher(["lift", "gripper"], 50)))
    assert not live
    assert "no finite position for joint grip (found: gripper, lift)" in inputs.explain()[0]


def test_separate_publishers_take_over_from_one_that_had_every_joint(hear):
    states = publisher(["lift", "grip"], 50, 0.1) + publisher(["lift"], 50) + publisher(["grip"], 5)
    _, live = hear(takes.messages(1.0, states=states))
    assert live[ns(0.9)].state.tolist() == [0.9, 0.8]


def test_two_arms_with_the_same_names_are_told_apart_by_their_topics(hear):
    robot = {"joints": ["left/lift", "right/lift"], "state_topics": ["left/js", "right/js"]}
    config = TaskConfig.model_validate({**takes.SETTINGS, "robot": robot})
    states = publisher(["lift"], 50, topic="left/js") + publisher(["lift"], 8, topic="right/js")
    _, live = hear(takes.messages(1.0, states=states), config)
    assert live[ns(0.3)].state.tolist() == [0.3, 0.25]


def test_a_late_camera_pairs_with_the_joints_at_its_capture(hear):
    late = {
        name: [
            (topic, kind, log_ns + 150_000_000, data)
            for _, kind, log_ns, data in takes.frames(topic, ticks(10, 1), lambda t: ns(t + 0.15))
        ]
        for name, topic in (("static", STATIC), ("wrist", WRIST))
    }
    rows = takes.messages(1.0, states=publisher(takes.JOINTS, 100, 1.2), **late)
    inputs, live = hear(rows, configured(stamp_offset_s=0.15))
    assert live[ns(0.4)].state.tolist() == [0.4, 0.4]
    stamps_ns = inputs.feed.header_stamps_ns(inputs.feed.newest())
    assert stamps_ns == {STATIC: ns(1.15), WRIST: ns(1.15), STATES: ns(1.0)}


def test_a_ten_bit_camera_keeps_its_range(hear):
    pixels = np.full((24, 32), 800, "<u2").tobytes()
    frame = Image(header=to_header(ns(0.1)), height=24, width=32, encoding="mono16", data=pixels)
    static = [(STATIC, "", ns(0.1), serialize_message(frame))]
    _, live = hear(takes.messages(0.2, static=static), configured(bits=10))
    assert set(live[ns(0.1)].images["static"].ravel()) == {200}


def test_a_task_replaces_a_cameras_offset_only_if_it_states_one():
    trained = configured(stamp_offset_s=0.15, bits=10)
    assert wire(trained, CONFIG).cameras == trained.cameras
    camera = wire(trained, configured(stamp_offset_s=0.0)).cameras[0]
    assert (camera.stamp_offset_s, camera.bits) == (0.0, 10)


def test_the_node_queries_every_frame_of_a_shared_topic(context, tmp_path):
    with closing(Harness(context, random_checkpoint(tmp_path).path, runtime="torch")) as harness:
        harness.start()
        for index, t in enumerate([0.1, 0.2, 0.3]):
            harness.set_clock(t)
            for name, age_s in (("lift", 0.01), ("grip", 0.02), ("head_pan", 0.0)):
                harness.out[STATES].publish(encode_joint_state(ns(t - age_s), [name], [0.0]))
            harness.until(
                lambda n=3 * index + 3: harness.policy._goal.episode.feed.received[STATES] == n
            )
            for topic in (WRIST, STATIC):
                harness.out[topic].publish(encode_image(ns(t), takes.picture(t)))
            harness.until(lambda n=index + 1: len(harness.memory) == n)
        assert list(harness.memory[-1].streams) == [STATIC, WRIST, STATES]
        assert stamp_ns(harness.memory[-1].stream_stamps[-1]) == ns(0.29)
        result = harness.cancel()
        assert (result.queries, result.rejected_stamps, harness.warnings()) == (3, 0, "")
