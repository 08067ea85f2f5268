"""A first task config for an unfamiliar bag."""

from __future__ import annotations

import math
import re
from typing import Any

import yaml

from tfp_core.bags import Bag
from tfp_core.bags.definitions import COMPRESSED_IMAGE, full_type
from tfp_core.bags.quality import StreamReport, TakeReport
from tfp_core.bags.streams import guess_streams
from tfp_core.config import ObservationConfig, TaskConfig, validate
from tfp_core.errors import TfpError

_LONG_SIDE = 96


def input_size(width: int, height: int) -> list[int]:
    """A network input of the picture's shape, in multiples of 8."""
    return [
        max(24, 8 * round(side * _LONG_SIDE / max(width, height) / 8)) for side in (width, height)
    ]


def plain_name(text: str) -> str:
    """`text` as a config accepts a name."""
    return re.sub(r"\W+", "_", text, flags=re.ASCII).strip("_")[:80] or "task"


def _one_source_each(streams: list[StreamReport]) -> tuple[list[str], list[str]]:
    """Topics, and their joints, such that no joint comes from two."""
    topics, joints = list[str](), list[str]()
    for stream in sorted(streams, key=lambda stream: -len(stream.joints)):
        if not set(stream.joints) & set(joints):
            topics.append(stream.topic)
            joints += stream.joints
    return list(dict.fromkeys(topics)), joints


def _robot(bag: Bag, report: TakeReport) -> dict[str, Any]:
    states = [stream for stream in report.streams if stream.role == "state"]
    state_topics, joints = _one_source_each(states)
    if not joints:
        raise TfpError(
            f"{bag.path}: has no stamped sensor_msgs/JointState topic, so there is no robot to "
            "describe. Record the joint states with the cameras."
        )
    published: dict[str, None] = {}  # the robot's own order reads better than the alphabet
    for message in bag.messages(state_topics):
        if published.keys() >= set(joints):
            break
        try:
            published.update(dict.fromkeys(bag.decode(message).name))
        except TfpError:
            continue
    joints = [name for name in published if name in joints]
    action_topics, commanded = _one_source_each([s for s in report.streams if s.role == "action"])
    if shared := [name for name in joints if name in commanded]:
        used = [
            t
            for t in state_topics
            if any(s.topic == t and set(s.joints) & set(shared) for s in states)
        ]
        return {"joints": shared, "state_topics": used, "action_topics": action_topics}
    return {"joints": joints, "state_topics": state_topics, "action_source": "future_states"}


def draft_config(report: TakeReport) -> str:
    """YAML that `load_config` accepts, headed by what its reader should check."""
    with Bag(report.path) as bag:
        topics, robot = guess_streams(bag).cameras, _robot(bag, report)
    found = {stream.topic: stream for stream in report.streams}
    cameras = [
        {
            "name": plain_name(name),
            "topic": topic,
            "compressed": full_type(report.topics[topic].type) == COMPRESSED_IMAGE,
            "size": input_size(*size),
        }
        for name, topic in topics.items()
        if topic in found and (size := found[topic].size)
    ]
    checks = ["Remove the joints and cameras that the policy should not use."]
    if "action_source" in robot:
        checks.append("No JointState topic looks like commands, so actions are future states.")
    if not cameras:
        checks.append("The bag has no usable camera, and a policy needs one: name yours below.")
    used = [*topics.values(), *robot["state_topics"]]
    periods_s = [1 / (found[t].rate_hz or math.inf) if t in found else 0.0 for t in used]
    rules, take = ObservationConfig(), report.take
    settings = {
        "format": 1,
        "name": plain_name(take.task if take else report.path.absolute().stem),
        "instruction": take.instruction if take else "",
        "max_duration_s": max(20, math.ceil(1.5 * (report.duration_s or 0))),
        "holds_s": list(take.holds_s) if take else [],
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
    return config_text(settings, ["Drafted by `tfp inspect`.", *checks])


def config_text(settings: dict[str, Any], comments: list[str]) -> str:
    head = "".join(f"# {' '.join(line.split())}\n" for line in comments)
    return head + yaml.safe_dump(settings, sort_keys=False, default_flow_style=None, width=100)
