"""Small made-up takes with known content, for tests of anything that reads bags."""

import numpy as np

from tfp_core.bags import BagWriter, TakeInfo
from tfp_core.bags.definitions import IMAGE, JOINT_STATE
from tfp_core.bags.encode import encode_image, encode_joint_state
from tfp_core.config import TaskConfig

T0 = 1_700_000_000_000_000_000
JOINTS = ("lift", "grip")
STATIC, WRIST = "/camera/static/image_raw", "/camera/wrist/image_raw"
STATES, COMMANDS = "/joint_states", "/joint_commands"
SETTINGS = {
    "name": "dip",
    "instruction": "Dip it.",
    "holds_s": [3.0],
    "robot": {"joints": list(JOINTS)},
    "cameras": [
        {"name": "static", "topic": STATIC, "size": [32, 24]},
        {"name": "wrist", "topic": WRIST, "size": [32, 24]},
    ],
}
CONFIG = TaskConfig.model_validate(SETTINGS)


def ns(seconds):
    return T0 + round(seconds * 1e9)


def ticks(rate_hz, duration_s=6.0):
    return [i / rate_hz for i in range(round(duration_s * rate_hz) + 1)]


def pose(t, hold_s=3.0):
    """Down from 0.5 s to 1.5 s, still for `hold_s`, then up in a second."""
    return [float(np.interp(t, [0.5, 1.5, 1.5 + hold_s, 2.5 + hold_s], [0, 1, 1, 0])), 0.02]


def picture(t):
    """Its red is the time in thirtieths of a second."""
    return np.full((24, 32, 3), (round(t * 30) % 256, 80, 160), np.uint8)


def frames(topic, times, stamp=ns, draw=picture):
    return [(topic, IMAGE, ns(t), encode_image(stamp(t), draw(t))) for t in times]


def joints(topic, times, names=JOINTS, stamp=ns, move=pose):
    return [
        (topic, JOINT_STATE, ns(t), encode_joint_state(stamp(t), names, move(t))) for t in times
    ]


def messages(duration_s=6.0, hold_s=3.0, **replaced):
    """(topic, type, log time, data) in log order. Replace static, wrist, states or commands."""
    slow, fast = ticks(10, duration_s), ticks(50, duration_s)
    streams = {
        "states": joints(STATES, fast, move=lambda t: pose(t, hold_s)),
        "commands": joints(COMMANDS, fast, move=lambda t: pose(t, hold_s)),
        "wrist": frames(WRIST, slow),
        "static": frames(STATIC, slow),
        **replaced,
    }
    return sorted((row for rows in streams.values() for row in rows), key=lambda row: row[2])


def write_take(path, rows=None, **take):
    take = {"origin": "real", "source": "teleop", "outcome": "success", **take}
    interrupted = take.pop("interrupted", "")
    with BagWriter(path, TakeInfo.for_task(CONFIG, **take)) as writer:
        for topic, kind, log_time_ns, data in messages() if rows is None else rows:
            writer.add_topic(topic, kind)
            writer.write(topic, log_time_ns, data)
        writer.close(interrupted=interrupted)
    return path
