"""Small made-up takes with known content, for tests of anything that reads bags."""

import json

import numpy as np
from rosbags import rosbag1, rosbag2

from tfp_core.bags import BagWriter, TakeInfo
from tfp_core.bags.definitions import IMAGE, JOINT_STATE, standard_types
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
    with BagWriter(path, TakeInfo.for_task(CONFIG, **take)) as writer:
        for topic, kind, log_time_ns, data in messages() if rows is None else rows:
            writer.add_topic(topic, kind)
            writer.write(topic, log_time_ns, data)
    return path


def write_foreign(path, kind, rows):
    """The same messages as another recorder would leave them. Returns the bag's path."""
    types = standard_types()
    if kind == "split":
        half = len(rows) // 2
        write_foreign(path, "mcap", rows[:half])
        second = write_foreign(path.with_name(".second"), "mcap", rows[half:])
        next(path.glob("*.mcap")).rename(path / f"{path.name}_0.mcap")
        next(second.glob("*.mcap")).rename(path / f"{path.name}_1.mcap")
        files = [f"{path.name}_{number}.mcap" for number in (0, 1)]
        about = {"relative_file_paths": files, "topics_with_message_count": []}
        (path / "metadata.yaml").write_text(json.dumps({"rosbag2_bagfile_information": about}))
        return path
    if kind.startswith("ros1"):
        path = path.with_suffix(".bag")
        writer = rosbag1.Writer(path)
        writer.chunk_threshold = 10_000
        if kind != "ros1":
            writer.set_compression(writer.CompressionFormat[kind.removeprefix("ros1-").upper()])
    else:
        plugin = rosbag2.StoragePlugin["MCAP" if kind == "mcap" else "SQLITE3"]
        writer = rosbag2.Writer(path, version=9, storage_plugin=plugin)
        if kind.startswith("zstd"):
            mode = rosbag2.CompressionMode[kind.removeprefix("zstd-").upper()]
            writer.set_compression(mode, rosbag2.CompressionFormat.ZSTD)
    ros1, connections = kind.startswith("ros1"), {}
    with writer:
        for topic, name, log_time_ns, data in rows:
            if topic not in connections:
                store = standard_types(ros1)
                connections[topic] = writer.add_connection(topic, name, typestore=store)
            payload = types.cdr_to_ros1(data, name) if ros1 else data
            writer.write(connections[topic], log_time_ns, payload)
    return path
