"""`tfp inspect --draft-config` on robots that it has not met."""

import errno
import os

import numpy as np
import pytest

import sample_takes
from sample_robot import (
    ARM,
    CAMERA,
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
    scene,
    stream,
    told,
    trajectory,
    went,
)
from sample_takes import ns, write_foreign
from tfp_core.bags import BagWriter, TakeInfo
from tfp_core.bags.definitions import COMPRESSED_IMAGE
from tfp_core.bags.encode import encode_compressed
from tfp_core.bags.quality import assess_take
from tfp_core.config import load_config
from tfp_training.cli import main
from tfp_training.data.loading import load_episode


def draft(path):
    file = path.with_name("draft.yaml")
    assert main(["inspect", str(path), "--draft-config", str(file)]) == 0
    return load_config(file), file.read_text()


def drafted(tmp_path, truth=told, **streams):
    """The draft's robot and text, after checking that it gives the true labels."""
    path = write_foreign(tmp_path / "bag", "mcap", recording(**streams))
    task, text = draft(path)
    episode = load_episode(path, task)
    np.testing.assert_allclose(episode.actions_at(FRAMES_NS)[0], sampled(truth), atol=2e-4)
    assert episode.advice + episode.faults == ()
    return task.robot, text


def write_own(path, task, rows, **changes):
    take = TakeInfo.for_task(task, origin="real", source="teleop")
    roles = take.roles.model_copy(update=changes)
    with BagWriter(path, take.updated(roles=roles)) as writer:
        for topic, kind, log_ns, data in rows:
            writer.add_topic(topic, kind)
            writer.write(topic, log_ns, data)
    return path


def test_a_gripper_with_its_own_topics_and_unit_is_included(tmp_path):
    shares = [(t, make("std_msgs/Float32", told(t)[3] / 0.07)) for t in SAMPLES_S]
    robot, text = drafted(
        tmp_path,
        states=stream(STATES, went, ARM) + stream("/hand/joint_states", went, ["gripper"]),
        commands=stream(COMMANDS, told, ARM) + [row("/hand/target", *pair) for pair in shares],
    )
    assert (robot.joints, robot.commands.scale) == (JOINTS, {"gripper": 0.07})
    assert "\nextends: real_takes\n" in text


def test_a_joint_or_a_topic_that_is_left_out_is_named(tmp_path):
    other = [row("/lamp/cmd", t, make("std_msgs/Float64", 9.0)) for t in SAMPLES_S]
    commands = stream(COMMANDS, told, ARM) + other
    robot, text = drafted(tmp_path, lambda t: told(t)[:3], commands=commands)
    assert robot.joints == ARM
    assert "# gripper: left out" in text and "# /lamp/cmd: is left out" in text


@pytest.mark.parametrize(
    ("leader", "robot_topic", "called"),
    [
        ("/gello/joint_states", STATES, JOINTS),
        ("/gello/joint_states", STATES, ("j1", "j2", "j3", "j4")),
        ("/a/joint_states", "/b/joint_states", JOINTS),
        ("/b/joint_states", "/a/joint_states", JOINTS),
    ],
)
def test_a_leader_arm_is_the_commands_and_not_the_state(tmp_path, leader, robot_topic, called):
    states = stream(robot_topic, lambda t: went(t) + 1e-4)
    robot, _ = drafted(tmp_path, states=states, commands=stream(leader, told, called=called))
    assert (robot.state_topics, robot.action_topics) == ((robot_topic[1:],), (leader[1:],))


def test_a_copy_of_the_states_is_neither_a_leader_nor_a_second_arm(tmp_path):
    copy = stream("/relay/joint_states", went, stamp=lambda t: ns(t + 0.04))
    robot, text = drafted(tmp_path, copy=copy)
    assert (robot.joints, len(robot.state_topics)) == (JOINTS, 1)
    assert "has the same positions" in text


@pytest.mark.parametrize(("sides", "shift"), [(("left", "right"), 0), (("ur1", "ur2"), 5)])
def test_two_arms_with_the_same_names_are_both_there(tmp_path, sides, shift):
    streams = {
        f"{side}{kind}": stream(f"/{side}{kind}", lambda t, s=signal, d=own: s(t + d))
        for side, own in zip(sides, (0, shift), strict=True)
        for kind, signal in ((STATES, went), (COMMANDS, told))
    }
    robot, _ = drafted(
        tmp_path, lambda t: np.r_[told(t), told(t + shift)], states=[], commands=[], **streams
    )
    assert robot.joints == tuple(f"{side}/{name}" for side in sides for name in JOINTS)


@pytest.mark.parametrize(
    "command",
    [
        lambda t: trajectory(t, {0: told(t)}),
        lambda t: array("/controller/commands", t, told(t)[::-1]),
        lambda t: array("/controller/commands", t, np.degrees(told(t))),
    ],
    ids=["trajectory", "array in another order", "array in degrees"],
)
def test_other_types_of_command_are_used(tmp_path, command):
    robot, _ = drafted(tmp_path, commands=[command(t) for t in SAMPLES_S])
    assert robot.action_source == "commands"


@pytest.mark.parametrize("live", [CAMERA, f"{CAMERA}/compressed"])
def test_the_camera_is_the_topic_that_exists_live(tmp_path, live):
    stored, compressed = f"{CAMERA}/compressed", live != CAMERA
    frames = [
        (stored, COMPRESSED_IMAGE, ns(t), encode_compressed(ns(t), scene(t))) for t in FRAMES_S
    ]
    task = config({"topic": live, "compressed": compressed})
    path = write_own(tmp_path / "take", task, recording(camera=frames), cameras={"front": stored})
    [camera] = draft(path)[0].cameras
    assert (camera.topic, camera.compressed) == (live[1:], compressed)


def test_a_take_for_future_states_is_not_asked_for_commands(tmp_path):
    task = config(action_source="future_states")
    path = write_own(tmp_path / "take", task, recording(commands=[]))
    assert assess_take(path).problems == []
    assert draft(path)[0].robot.action_source == "future_states"


def test_a_take_remembers_how_its_commands_are_converted(tmp_path):
    task = config(commands={"scale": {"pan": -1}, "joints": {COMMANDS: JOINTS[::-1]}})
    sent = [array(COMMANDS, t, (told(t) * [-1, 1, 1, 1])[::-1]) for t in SAMPLES_S]
    path = write_own(tmp_path / "take", task, recording(commands=sent))
    assert (assess_take(path).advice, draft(path)[0].robot) == ([], task.robot)


def test_a_full_disk_is_one_message_and_leaves_no_draft(tmp_path, capsys, monkeypatch):
    def no_space(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    path = sample_takes.write_take(tmp_path / "take", sample_takes.messages(1))
    monkeypatch.setattr(os, "fsync", no_space)
    assert main(["inspect", str(path), "--draft-config", str(tmp_path / "draft.yaml")]) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert "draft.yaml: cannot be written: No space left" in line
    assert list(tmp_path.iterdir()) == [path]


def test_terminal_codes_in_names_reach_neither_the_terminal_nor_the_draft(tmp_path, capsys):
    odd = "\x1b[2J\x9b1m"
    states = stream(STATES, went, called=(*ARM, odd))
    rows = recording(states=states, commands=stream(COMMANDS, told, ARM))
    path, file = write_foreign(tmp_path / f"bag{odd}", "mcap", rows), tmp_path / f"{odd}.yaml"
    (tmp_path / f"empty{odd}.mcap").touch()
    assert main(["inspect", str(tmp_path), "--each", "--draft-config", str(file)]) == 0
    assert main(["inspect", str(path), "--json"]) == 0
    assert main(["inspect", str(tmp_path / f"empty{odd}.mcap")]) == 2
    assert not {"\x1b", "\x9b"} & set("".join(capsys.readouterr()) + file.read_text())
    assert load_config(file).robot.joints == ARM
