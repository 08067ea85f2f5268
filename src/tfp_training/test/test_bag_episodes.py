import numpy as np
import pytest

from sample_takes import (
    COMMANDS,
    CONFIG,
    SETTINGS,
    STATES,
    STATIC,
    WRIST,
    frames,
    joints,
    messages,
    ns,
    picture,
    pose,
    ticks,
    write_foreign,
    write_take,
)
from tfp_core.bags.annotations import set_outcome
from tfp_core.bags.definitions import COMPRESSED_IMAGE, IMAGE
from tfp_core.bags.encode import encode_compressed
from tfp_core.config import TaskConfig
from tfp_core.errors import TfpError
from tfp_core.sensing.align import Aligner
from tfp_core.sensing.stamps import cdr_stamp_ns
from tfp_training.data.loading import load_dataset, load_episode, observations_at


@pytest.fixture
def load(tmp_path):
    def load(rows=None, **robot):
        config = TaskConfig.model_validate({**SETTINGS, "robot": {**SETTINGS["robot"], **robot}})
        path = tmp_path / f"take{len(list(tmp_path.iterdir()))}"
        return load_episode(write_take(path, rows), config)

    return load


def assert_same(episode, expected):
    assert episode.fingerprint == expected.fingerprint
    for name in ("stamps_ns", "states", "action_stamps_ns", "actions"):
        np.testing.assert_array_equal(getattr(episode, name), getattr(expected, name))
    for name, images in expected.images.items():
        np.testing.assert_array_equal(episode.images[name], images)


def restamped(stamp, duration_s=6.0):
    slow, fast = ticks(10, duration_s), ticks(50, duration_s)
    return messages(
        static=frames(STATIC, slow, stamp),
        wrist=frames(WRIST, slow, stamp),
        states=joints(STATES, fast, stamp=stamp),
        commands=joints(COMMANDS, fast, stamp=stamp),
    )


@pytest.mark.parametrize(
    "kind", ["mcap", "sqlite", "split", "zstd-file", "zstd-message", "ros1", "ros1-bz2", "ros1-lz4"]
)
def test_the_same_content_gives_the_same_episode_in_any_container(tmp_path, kind):
    rows = messages(1)
    expected = load_episode(write_take(tmp_path / "take", rows), CONFIG)
    unrelated = [("/status", "std_msgs/msg/Empty", ns(1), b"\0\1\0\0\0")]
    rows = [("/robot" + topic, *rest) for topic, *rest in rows + unrelated]
    path = write_foreign(tmp_path / "bag", kind, rows)
    assert_same(load_dataset(path, CONFIG).episodes[0], expected)
    if path.is_dir():
        (path / "metadata.yaml").unlink()
        assert_same(load_dataset(path, CONFIG).episodes[0], expected)


def test_joints_in_any_order_with_extras_or_apart_give_the_same_episode(load):
    expected, times = load(), ticks(50)
    shuffled = joints(STATES, times, ("wheel", "grip", "lift"), move=lambda t: [9, *pose(t)[::-1]])
    wheels = joints(STATES, times, ["wheel"], move=lambda t: [9])
    assert_same(load(messages(states=shuffled + wheels)), expected)

    def apart(first, second):
        lift = joints(first, times, ["lift"], move=lambda t: pose(t)[:1])
        return lift + joints(second, times, ["grip"], move=lambda t: pose(t)[1:])

    rows = messages(states=apart(STATES, "/hand"), commands=apart(COMMANDS, COMMANDS))
    assert_same(load(rows, state_topics=[STATES, "hand"]), expected)


def test_a_compressed_twin_gives_the_same_pictures(load):
    topic = STATIC + "/compressed"
    png = [
        (topic, COMPRESSED_IMAGE, ns(t), encode_compressed(ns(t), picture(t), "png"))
        for t in ticks(10)
    ]
    np.testing.assert_array_equal(
        load(messages(static=png)).images["static"], load().images["static"]
    )


def test_jitter_and_a_hole_keep_their_exact_stamps_and_pair_as_live(load):
    rng = np.random.default_rng(0)
    steps = rng.uniform(0.05, 0.2, 40)
    steps[20] = 0.4
    times = np.cumsum(steps)
    rows = messages(static=frames(STATIC, times), wrist=frames(WRIST, ticks(17)))
    episode = load(rows)
    assert episode.stamps_ns.tolist() == [ns(t) for t in times]

    aligner, live = Aligner([STATIC, WRIST, STATES], 0.2), []
    for topic, _, log_time_ns, data in rows:
        if topic != COMMANDS:
            aligner.add(topic, cdr_stamp_ns(data), None, log_time_ns)
        if topic == STATIC:
            live.append(aligner.newest().stamps_ns)
    for index, exact in enumerate(observations_at(episode.path, CONFIG, live)):
        assert exact.stamp_ns == episode.stamps_ns[index]
        assert (exact.images["wrist"] == episode.images["wrist"][index]).all()
        assert (exact.state.astype(np.float32) == episode.states[index]).all()
    with pytest.raises(TfpError, match=f"{WRIST}: has no message stamped 5 ns"):
        observations_at(episode.path, CONFIG, [{**live[0], WRIST: 5}])


@pytest.mark.parametrize(
    ("stamp", "left_out", "warning"),
    [
        (lambda t: ns(2 if 2 <= t < 2.35 else t), [21, 22, 23], "3 repeated"),
        (lambda t: ns(t - 1 if 3 <= t < 4 else t), range(30, 40), "9 backward, 1 repeated"),
        (lambda t: ns(t + 3600 * (t == 2)), [20], "1 future"),
        (lambda t: ns(t + 0.15 * (t == 2)), [20], "1 future"),
        (lambda t: ns(t + 3600 * (t in (0, 6))), [0, 60], "2 future"),
        (lambda t: ns(t) * (t > 0.45), range(5), "5 zero"),
    ],
)
def test_bad_stamps_are_counted_and_block_no_good_frame(load, stamp, left_out, warning):
    episode = load(messages(static=frames(STATIC, ticks(10), stamp)))
    assert episode.stamps_ns.tolist() == [ns(i / 10) for i in range(61) if i not in left_out]
    assert episode.warnings == (f"{STATIC}: stamps refused: {warning}",)


def test_messages_from_before_the_clock_was_set_give_no_interval_of_decades(load):
    rows = restamped(lambda t: ns(t) if t > 0.25 else round(t * 1e9))
    episode = load([(topic, kind, cdr_stamp_ns(data), data) for topic, kind, _, data in rows])
    assert episode.stamps_ns.tolist() == [ns(i / 10) for i in range(3, 61)]


@pytest.mark.parametrize(
    "log_time",
    [lambda t: 2 * t, lambda t: t / 3, lambda t: t + 5 * (t > 0.5), lambda t: t + 287 * 86400],
    ids=["half speed", "triple speed", "paused", "recorded again"],
)
def test_the_pace_of_recording_changes_nothing(load, log_time):
    rows = [
        (topic, kind, ns(log_time((t - ns(0)) / 1e9)), data) for topic, kind, t, data in messages()
    ]
    episode = load(rows)
    assert_same(episode, load())
    assert episode.warnings == ()


@pytest.mark.parametrize("logs_rewind", [False, True])
def test_a_rewind_ends_the_episode(load, logs_rewind):
    first, again = messages(3), messages(6)
    if not logs_rewind:
        again = [(topic, kind, t + 3_100_000_000, data) for topic, kind, t, data in again]
    episode = load(first + again)
    assert (episode.duration_s, episode.action_stamps_ns[-1]) == (3.0, ns(3))
    assert "(a rewind), so the episode ends after 3.00 s" in episode.warnings[0]


@pytest.mark.parametrize("resumes_s", [4.5, 99])
@pytest.mark.parametrize(("name", "topic"), [("static", STATIC), ("wrist", WRIST)])
def test_a_gap_of_over_two_seconds_ends_the_episode(load, name, topic, resumes_s):
    episode = load(
        messages(**{name: frames(topic, [t for t in ticks(10) if not 2 < t < resumes_s])})
    )
    assert 2 <= episode.duration_s <= 2.2
    assert episode.warnings[0].startswith(f"{topic}: has a gap of over 2 s")


def test_damaged_frames_and_joints_are_left_out_and_counted(load):
    static = frames(STATIC, ticks(10))
    static[7] = (STATIC, IMAGE, ns(0.7), static[7][3][:100])
    states = joints(STATES, ticks(50), move=lambda t: [np.nan, 0] if t == 1 else pose(t))
    episode = load(messages(static=static, states=states))
    assert episode.images["static"][6:8, 0, 0, 0].tolist() == [18, 24]
    assert episode.states[9, 0] == pytest.approx(0.48)
    assert [text.split(" left out")[0] for text in episode.warnings] == [
        f"{STATIC}: 1",
        f"{STATES}: 1",
    ]


def test_a_command_stands_until_the_next_one(load):
    times = [t for t in ticks(50) if not 1.5 < t <= 4.9]
    actions, _ = load(messages(commands=joints(COMMANDS, times))).actions_at(np.array([ns(4.4)]))
    assert actions[0, 0] == 1


def test_actions_can_be_future_states(load):
    episode = load(messages(commands=[]), action_source="future_states")
    np.testing.assert_allclose(episode.actions_at(np.array([ns(1.25)]))[0], [pose(1.25)], atol=1e-6)


@pytest.mark.parametrize(
    ("replaced", "cause"),
    [
        (
            {"states": joints(STATES, ticks(50), stamp=lambda t: 0)},
            f"{STATES}: has no usable stamps",
        ),
        ({"static": frames(STATIC, ticks(10), lambda t: 7)}, f"{STATIC}: .* never advance"),
        ({"states": joints(STATES, ticks(50), ("lift", "jaw"))}, f"{STATES}: .* for joint grip"),
        ({"states": joints(STATES, ticks(50), ("a", "b"))}, f"{STATES}: .* none of the joints"),
        (
            {"wrist": frames(WRIST, ticks(10), lambda t: ns(t - 1e6))},
            f"{WRIST}: .* different clock",
        ),
        ({"wrist": frames(WRIST, ticks(10), lambda t: ns(t + 4))}, f"{WRIST}: .* 4.00 s ahead"),
        ({"commands": []}, "has no topic 'joint_commands'.*action_source=future_states"),
        ({"wrist": joints(WRIST, [0])}, f"{WRIST}: is sensor_msgs/msg/JointState, not"),
    ],
)
def test_an_ambiguity_names_bag_topic_and_cause(load, replaced, cause):
    with pytest.raises(TfpError, match=f"take0: {cause}"):
        load(messages(**replaced))


def test_failed_incomplete_and_rollout_takes_are_left_out_and_listed(tmp_path, caplog):
    kinds = {
        "good": {},
        "failed": {"outcome": "failure"},
        "rejudged": {},
        "incomplete": {"interrupted": "the disk is full"},
        "rollouts": {"source": "policy"},
    }
    for name, take in kinds.items():
        write_take(tmp_path / name, messages(1), **take)
    write_take(tmp_path / "unplugged", messages(1, wrist=[]))
    set_outcome(tmp_path / "rejudged", "failure")

    def used(*include):
        dataset = load_dataset([tmp_path], CONFIG, include)
        assert len(dataset.episodes) + len(dataset.skipped) == 6
        return [episode.path.name for episode in dataset.episodes]

    assert used() == ["good"]
    assert caplog.text.count("Skipped") == 5
    assert used("failed") == ["failed", "good", "rejudged"]
    assert used("incomplete", "rollouts") == ["good", "incomplete", "rollouts"]
    assert used() == ["good"]  # also once they are cached
    with pytest.raises(TfpError, match="Did you mean 'rollouts'"):
        used("rollout")
    with pytest.raises(TfpError, match=r"No usable take among 1:\n.*marked as a failure"):
        load_dataset(tmp_path / "failed", CONFIG)
