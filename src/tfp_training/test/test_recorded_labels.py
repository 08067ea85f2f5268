"""Commands as people record them, against the true ones."""

import numpy as np
import pytest

from sample_robot import (
    ARM,
    COMMANDS,
    FRAMES_NS,
    FRAMES_S,
    JOINTS,
    SAMPLES_S,
    STATES,
    array,
    config,
    make,
    recording,
    row,
    sampled,
    stream,
    told,
    trajectory,
    went,
)
from sample_takes import ns, write_foreign
from tfp_core.bags import BagWriter, TakeInfo, message_definition
from tfp_core.bags.definitions import types_from
from tfp_core.bags.quality import assess_take
from tfp_core.errors import TfpError
from tfp_training.data.loading import load_episode, observations_at

TIMES = np.array(FRAMES_S)
STEADY = np.abs(TIMES[:, None] - [1.4, 2.8]).min(axis=1) > 0.01  # away from the gripper's steps


@pytest.fixture
def load(tmp_path):
    """The episode, after checking that `tfp inspect` says the same of the bag."""

    def load(rows, **robot):
        path = write_foreign(tmp_path / f"bag{len(list(tmp_path.iterdir()))}", "mcap", rows)
        episode, report = load_episode(path, config(**robot)), assess_take(path, config(**robot))
        assert sorted(report.problems) == sorted(episode.warnings + episode.advice)
        assert tuple(report.reasons) == episode.faults
        return episode

    return load


def assert_true(episode, labelled=TIMES >= 0, truth=told):
    actions, known = episode.actions_at(FRAMES_NS)
    np.testing.assert_array_equal(known, labelled)
    np.testing.assert_allclose(actions[known], sampled(truth)[known], atol=2e-4)


def test_a_clean_take_is_quiet(load):
    episode = load(recording())
    assert_true(episode)
    assert episode.warnings + episode.advice + episode.faults == ()


@pytest.mark.parametrize(
    ("kept", "labelled", "words"),
    [
        (lambda t: t >= 2, TIMES >= 2, "in the 2.00 s before the first command"),
        (lambda t: t <= 1.5, TIMES <= 1.5, "in the 2.50 s after the last command"),
        (lambda t: not 1.5 < t < 2.5, (TIMES <= 1.5) | (TIMES >= 2.5), "in a gap of 1.00 s"),
    ],
    ids=["late first command", "commands end early", "hole"],
)
def test_motion_without_commands_has_no_labels_and_a_warning(load, kept, labelled, words):
    episode = load(recording(commands=stream(COMMANDS, told, times=[*filter(kept, SAMPLES_S)])))
    assert_true(episode, labelled)
    [warning] = episode.warnings
    assert warning.startswith(COMMANDS) and words in warning
    assert episode.faults == ()


@pytest.mark.parametrize("opening", [JOINTS, ARM])
def test_each_joint_keeps_its_latest_partial_command(load, opening):
    commands = stream(COMMANDS, told, opening, [0]) + stream(COMMANDS, told, ARM, SAMPLES_S[1:])
    episode = load(recording(commands=commands + stream(COMMANDS, told, ["gripper"], [1.4, 2.8])))
    assert_true(episode)
    assert episode.warnings + episode.advice == ()


@pytest.mark.parametrize("times", [[0], [1.399, 2.799]], ids=["lost", "each the old value"])
def test_a_joint_whose_commands_alone_are_lacking_is_labelled_by_where_it_went(load, times):
    commands = stream(COMMANDS, told, ARM) + stream(COMMANDS, told, ["gripper"], times)
    episode = load(recording(commands=commands))
    actions, known = episode.actions_at(FRAMES_NS)
    assert known.all()
    np.testing.assert_allclose(actions[STEADY], sampled(told)[STEADY], atol=2e-4)
    assert all("gripper moved" in text and "where it went" in text for text in episode.warnings)
    assert episode.warnings


def test_a_joint_that_is_never_commanded_must_rest(load):
    def resting(t):
        return np.append(told(t)[:3], 0.07)

    commands = stream(COMMANDS, told, ARM)
    episode = load(recording(commands=commands, states=stream(STATES, resting)))
    assert_true(episode, truth=resting)
    assert "never commands gripper" in episode.warnings[0]
    with pytest.raises(TfpError, match="for joint gripper, although it moves"):
        load(recording(commands=commands))


@pytest.mark.parametrize(("lead_s", "stamp"), [(0, ns), (0.5, ns), (0.1, lambda t: 0)])
def test_a_streamed_trajectory_point_is_a_label_at_the_time_it_is_due(load, lead_s, stamp):
    order = JOINTS[::-1]
    sent = [
        trajectory(t - lead_s, {lead_s: told(t)[::-1]}, order, stamp) for t in [-0.02, *SAMPLES_S]
    ]
    episode = load(recording(commands=sent))
    assert_true(episode)
    assert (episode.advice, episode.faults) == ((), ())
    assert ["timed by their arrival" in text for text in episode.warnings] == [True] * (
        not stamp(1)
    )


def test_a_new_trajectory_replaces_what_is_left_of_the_old(load):
    def plan(start_s, signal):
        return trajectory(start_s, {t - start_s: signal(t) for t in SAMPLES_S if t >= start_s})

    never_followed = plan(0, lambda t: told(t) + (t > 2.01))
    episode = load(recording(commands=[never_followed, plan(2, told)]))
    assert_true(episode)
    assert episode.warnings + episode.advice == ()


@pytest.mark.parametrize("speeds", [None, [0.0] * 4], ids=["straight", "cubic"])
def test_a_distant_goal_is_the_way_there_until_it_is_cancelled(load, speeds):
    def path(t):
        share = np.clip((min(t, 2.5) - 1) / 2, 0, 1)
        return told(0) + (share if speeds is None else 3 * share**2 - 2 * share**3) * goal

    goal = np.array([1, -0.5, 0.2, 0])
    sent = [
        trajectory(0, {0: told(0)}),
        trajectory(1, {2: told(0) + goal}, speeds=speeds),
        trajectory(2.5, {}, ()),
    ]
    episode = load(recording(commands=sent, states=stream(STATES, path)))
    assert_true(episode, TIMES < 2.5, path)
    assert episode.warnings + episode.advice == ()


@pytest.mark.parametrize(
    "log_ns", [lambda t: t, lambda t: t + 9 * 10**15, lambda t: 2 * t - ns(0)],
    ids=["one clock", "recorded again", "half speed"],
)  # fmt: skip
def test_an_array_is_in_the_configs_order_and_timed_by_its_arrival(load, log_ns):
    rows = recording(commands=[array(COMMANDS, t, told(t)) for t in SAMPLES_S])
    episode = load([(topic, kind, log_ns(t), data) for topic, kind, t, data in rows])
    assert_true(episode)
    assert episode.warnings == (
        f"{COMMANDS}: has no names, so its values are taken as pan, lift, roll, gripper",
        f"{COMMANDS}: has no stamps, so its commands are timed by their arrival",
    )


def test_joint_states_without_stamps_or_names_are_commands_too(load):
    assert_true(load(recording(commands=stream(COMMANDS, told, stamp=lambda t: 0, called=()))))


def test_an_array_in_another_order_or_length_needs_its_joints_listed(load):
    swapped = recording(commands=[array(COMMANDS, t, told(t)[[1, 0, 2, 3]]) for t in SAMPLES_S])
    assert "Give their order in robot.commands.joints" in load(swapped).faults[0]
    assert_true(load(swapped, commands={"joints": {COMMANDS: ["lift", "pan", "roll", "gripper"]}}))
    longer = recording(commands=[array(COMMANDS, t, [9, *told(t)]) for t in SAMPLES_S])
    with pytest.raises(TfpError, match=f"{COMMANDS}: .* 5 values without names.*commands.joints"):
        load(longer)
    assert_true(load(longer, commands={"joints": {COMMANDS: ["rail", *JOINTS]}}))


def test_a_gripper_has_its_own_topic_and_unit(load):
    shares = [row("/grip", t, make("std_msgs/Float32", told(t)[3] / 0.07)) for t in (0, 1.4, 2.8)]
    rows = recording(commands=stream(COMMANDS, told, ARM), grip=shares)
    topics = [COMMANDS, "grip"]
    assert "robot.commands.scale to 0.07" in load(rows, action_topics=topics).advice[0]
    assert_true(load(rows, action_topics=topics, commands={"scale": {"gripper": 0.07}}))


@pytest.mark.parametrize(
    ("recorded", "stamp", "words", "keys"),
    [
        (
            lambda t: told(t) * [1, 180 / np.pi, 1, 1],
            ns,
            "(degrees against radians). Set robot.commands.scale to 0.0174533",
            {"scale": {"lift": np.pi / 180}},
        ),
        (lambda t: told(t) * [-1, 1, 1, 1], ns, "scale to -1", {"scale": {"pan": -1}}),
        (lambda t: told(t) - [0, 0, 1.5, 0], ns, "offset to 1.5", {"offset": {"roll": 1.5}}),
        (told, lambda t: ns(t + 0.5), "stamp_offset_s to 0.46", {"stamp_offset_s": 0.5}),
    ],
    ids=["unit", "sign", "offset", "clock"],
)
def test_wrong_commands_spoil_the_take_until_the_named_key_mends_them(
    load, recorded, stamp, words, keys
):
    rows = recording(commands=stream(COMMANDS, recorded, stamp=stamp))
    episode = load(rows)
    assert episode.faults and any(words in text for text in episode.advice), episode.advice
    mended = load(rows, commands=keys)
    assert_true(mended)
    assert mended.warnings + mended.advice + mended.faults == ()


def test_steps_of_a_pose_are_kept_where_the_config_says_so(load):
    def step(t):
        return told(t + 0.1) - told(t)

    rows = recording(commands=stream(COMMANDS, step))
    assert "are_positions=false" in load(rows).advice[0]
    episode = load(rows, commands={"are_positions": False})
    assert_true(episode, truth=step)
    assert episode.advice == ()


def test_two_arms_with_the_same_names_are_told_apart_by_their_topics(load):
    streams = {
        f"{side}{kind}": stream(f"/{side}{kind}", lambda t, s=signal, d=shift: s(t + d))
        for side, shift in (("left", 0), ("right", 5))
        for kind, signal in ((STATES, went), (COMMANDS, told))
    }
    rows = recording(states=[], commands=[], **streams)
    topics = {
        "state_topics": [f"left{STATES}", f"right{STATES}"],
        "action_topics": [f"left{COMMANDS}", f"right{COMMANDS}"],
    }
    with pytest.raises(TfpError, match="as in 'left/"):
        load(rows, **topics)
    joints = [f"{side}/{name}" for side in ("left", "right") for name in JOINTS]
    assert_true(load(rows, joints=joints, **topics), truth=lambda t: np.r_[told(t), told(t + 5)])


def test_states_from_two_publishers_outlast_one_full_message(load):
    states = stream(STATES, went, times=[0]) + stream(STATES, went, ARM)
    episode = load(recording(states=states + stream(STATES, went, ["gripper"], FRAMES_S)))
    np.testing.assert_allclose(episode.states[::2], sampled(went)[::2], atol=1e-6)
    [live] = observations_at(episode.path, config(), [{"cam/image_raw": ns(2), STATES: ns(2)}])
    np.testing.assert_allclose(live.state, went(2))


def test_the_drivers_delay_reaches_the_episode(tmp_path):
    kind = "tfp_msgs/msg/ArmStatus"
    definition = message_definition(kind, {kind: "diagnostic_msgs/KeyValue[] values"})
    types = types_from(((kind, definition),))
    status = types.types[kind]([make("diagnostic_msgs/KeyValue", "actuation_delay_s", "0.12")])
    take = TakeInfo.for_task(config(), origin="real", source="teleop")
    with BagWriter(tmp_path / "take", take) as writer:
        writer.add_topic("arm_status", kind, definition)
        writer.write("arm_status", ns(0), bytes(types.serialize_cdr(status, kind)))
        for topic, name, log_ns, data in recording():
            writer.add_topic(topic, name)
            writer.write(topic, log_ns, data)
    assert load_episode(tmp_path / "take", config()).actuation_delay_s == 0.12
