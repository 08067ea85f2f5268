"""A first task config for an unfamiliar bag."""

from __future__ import annotations

import contextlib
import math
import re
from dataclasses import replace
from typing import Any

import yaml

from tfp_core.bags import Bag, pairing
from tfp_core.bags.definitions import COMPRESSED_IMAGE, VIDEO_TYPES, full_type
from tfp_core.bags.labels import read_labels
from tfp_core.bags.quality import StreamReport, TakeReport
from tfp_core.bags.robots import Robot, guess_robot
from tfp_core.bags.streams import Streams, guess_streams
from tfp_core.bags.tracks import read_tracks
from tfp_core.config import ObservationConfig, TaskConfig, validate
from tfp_core.errors import TfpError, printable
from tfp_core.sensing.joints import joint_positions

REAL_TAKES = "real_takes"

_LONG_SIDE = 96


def input_size(width: int, height: int) -> list[int]:
    """A network input of the picture's shape, in multiples of 8."""
    return [
        max(24, 8 * round(side * _LONG_SIDE / max(width, height) / 8)) for side in (width, height)
    ]


def plain_name(text: str) -> str:
    """`text` as a config accepts a name."""
    return re.sub(r"\W+", "_", text, flags=re.ASCII).strip("_")[:80] or "task"


def _published_order(bag: Bag, robot: Robot) -> list[str]:
    """The robot's own order of its joints reads better than the alphabet."""
    topics, joints = [track.topic for track in robot.tracks.states], tuple(robot.joints)
    published: dict[str, dict[str, None]] = {topic: {} for topic in topics}
    for message in bag.messages(topics):
        if sum(map(len, published.values())) >= len(joints):
            break
        with contextlib.suppress(TfpError):
            positions = joint_positions(joints, message.topic, bag.decode(message))
            published[message.topic].update(dict.fromkeys(positions))
    return list(dict.fromkeys([*(name for own in published.values() for name in own), *joints]))


def _conversions(robot: Robot, checks: list[str]) -> dict[str, dict[str, float]]:
    """The scale and offset of the commands that are clearly in another unit, sign or origin."""
    found: dict[str, dict[str, float]] = {"scale": {}, "offset": {}}
    for problem in read_labels(robot.tracks, robot.joints).problems:
        is_certain = problem.serious or problem.kind != "offset"
        if is_certain and (problem.scale, problem.offset) != (1, 0):
            for key, value in (("scale", problem.scale), ("offset", problem.offset)):
                if value != (key == "scale"):
                    found[key].update(dict.fromkeys(problem.joints, float(f"{value:.6g}")))
            checks.append(
                f"The commands of {', '.join(problem.joints)} differ from the states in "
                f"{problem.kind}. robot.commands converts them as this one bag suggests."
            )
        else:
            checks.append(f"{problem}.")
    return found


def _robot(bag: Bag, streams: Streams, checks: list[str]) -> dict[str, Any]:
    if streams.joints and streams.states:  # a take names them itself
        joints, states, actions = map(list, (streams.joints, streams.states, streams.actions))
        commands = streams.commands.model_dump(mode="json", exclude_defaults=True)
    else:
        tracks = read_tracks(bag, replace(streams, cameras={}))
        robot = guess_robot(tracks)
        if not robot.joints:
            raise TfpError(
                f"{bag.path}: has no stamped sensor_msgs/JointState topic, so there is no robot to "
                "describe. Record the joint states with the cameras."
            )
        checks += [f"{note}." for note in (*robot.notes, *pairing.stream_warnings(tracks))]
        joints = _published_order(bag, robot)
        states = list(dict.fromkeys(track.topic for track in robot.tracks.states))
        actions = [track.topic for track in robot.tracks.actions]
        commands = {"joints": robot.listed, **_conversions(robot, checks)}
    section: dict[str, Any] = {"joints": joints, "state_topics": states}
    if actions:
        section["action_topics"] = actions
    else:
        section["action_source"] = "future_states"
        checks.append("No topic looks like commands, so actions are future states.")
    commands = {key: value for key, value in commands.items() if value != {}}
    return section | ({"commands": commands} if commands else {})


def _camera(
    name: str, stream: StreamReport, report: TakeReport, checks: list[str]
) -> dict[str, Any]:
    topic, kind = stream.topic, full_type(report.topics[stream.topic].type)
    compressed = kind == COMPRESSED_IMAGE
    if report.take and name not in report.take.roles.compressed_live:
        topic = topic.removesuffix("/compressed")  # the recorder's name for what it compressed
        compressed = compressed and topic == stream.topic
    camera = {"name": plain_name(name), "topic": topic, "compressed": compressed}
    if kind in VIDEO_TYPES:
        checks.append(f"{topic} is video. To run live, name the camera's Image topic in its place.")
    if stream.bits:
        checks.append(f"{topic} seems to use {stream.bits} of its 16 bits. Check the camera's.")
    about = f"{stream.topic}: its ", f"camera '{name}'"
    checks += [f"{text}." for text in report.advice if text.startswith(about)]
    size = {"size": input_size(*stream.size)} if stream.size else {}
    return camera | size | ({"bits": stream.bits} if stream.bits else {})


def draft_config(report: TakeReport, extends: str | None = None) -> str:
    """YAML that `load_config` accepts, headed by what its reader should check.

    `extends` names a recipe to build on, such as `REAL_TAKES`.
    """
    checks = ["Remove the joints and cameras that the policy should not use."]
    with Bag(report.path) as bag:
        streams = guess_streams(bag)
        topics, robot = streams.cameras, _robot(bag, streams, checks)
    found = {stream.topic: stream for stream in report.streams}
    cameras = [
        _camera(name, found[topic], report, checks)
        for name, topic in topics.items()
        if topic in found and found[topic].size
    ]
    if not cameras:
        checks.append("The bag has no usable camera, and a policy needs one: name yours below.")
    used = [*topics.values(), *robot["state_topics"]]
    periods_s = [1 / (found[t].rate_hz or math.inf) if t in found else 0.0 for t in used]
    rules, take = ObservationConfig(), report.take
    settings: dict[str, Any] = {
        "format": 1,
        "name": plain_name(take.task if take else report.path.absolute().stem),
        "instruction": take.instruction if take else "",
        "max_duration_s": max(20, math.ceil(1.5 * (report.duration_s or 0))),
        **(take.timing_settings() if take else {"holds_s": []}),
        "robot": robot,
        "cameras": cameras or [{"name": "camera", "topic": "camera/image_raw"}],
        "observation": {
            "query_period_s": min(1.0, max(rules.query_period_s, round(periods_s[0], 2))),
            "max_skew_s": max(rules.max_skew_s, round(1.5 * max(periods_s[1:], default=0), 2)),
        },
    }
    if not settings["holds_s"]:
        checks.append("List the task's timed intervals in holds_s, if it has any.")
    validate(TaskConfig, settings, f"{report.path}: no config can be drafted")
    settings = {"extends": extends, **settings} if extends else settings
    return config_text(settings, ["Drafted by `tfp inspect`.", *checks])


def config_text(settings: dict[str, Any], comments: list[str]) -> str:
    lines = (printable(" ".join(line.split())) for line in comments)
    head = "".join(f"# {line}\n" for line in lines)
    return head + yaml.safe_dump(settings, sort_keys=False, default_flow_style=None, width=100)
