"""A made-up arm whose true commands, states and pictures are known at any time."""

import numpy as np

from sample_takes import ns, ticks
from tfp_core.bags.definitions import IMAGE, JOINT_STATE, JOINT_TRAJECTORY, standard_types
from tfp_core.bags.encode import encode_image, encode_joint_state
from tfp_core.config import TaskConfig

ARM = ("pan", "lift", "roll")
JOINTS = (*ARM, "gripper")
CAMERA, STATES, COMMANDS = "/cam/image_raw", "/joint_states", "/joint_commands"
LAG_S = 0.04
FRAMES_S, SAMPLES_S = ticks(20, 4), ticks(50, 4)
FRAMES_NS = np.array([ns(t) for t in FRAMES_S])


def told(t):
    """Radians, and a gripper in metres that is closed from 1.4 s to 2.8 s."""
    closed = 1.4 <= round(t, 6) < 2.8
    arm = [0.3 + 0.7 * np.sin(1.3 * t), -1 + 0.5 * np.cos(2.1 * t), 0.8 + 0.4 * np.sin(0.7 * t + 3)]
    return np.array([*arm, 0.02 if closed else 0.07])


def went(t):
    return told(t - LAG_S)


def sampled(signal, times=FRAMES_S):
    return np.array([signal(t) for t in times])


def scene(t, pose=went):
    """A bright spot that the first two joints move."""
    pan, lift = pose(t)[:2]
    y, x = np.mgrid[:24, :32]
    spot = np.exp(-((x - 13 - 12 * pan) ** 2 + (y - 24 - 12 * lift) ** 2) / 18)
    return np.rint(40 + spot[..., None] * [210, 120, 20]).astype(np.uint8)


def config(camera=None, **robot):
    front = {"name": "front", "topic": CAMERA, "size": [32, 24], **(camera or {})}
    settings = {"name": "wave", "robot": {"joints": JOINTS, **robot}, "cameras": [front]}
    return TaskConfig.model_validate(settings)


def make(kind, *fields):
    return standard_types().types[kind.replace("/", "/msg/")](*fields)


def header(stamp_ns):
    return make("std_msgs/Header", make("builtin_interfaces/Time", *divmod(stamp_ns, 10**9)), "")


def row(topic, t, message):
    kind = message.__msgtype__
    return topic, kind, ns(t), bytes(standard_types().serialize_cdr(message, kind))


def camera(draw=scene, late_s=0.0, times=FRAMES_S):
    return [(CAMERA, IMAGE, ns(t), encode_image(ns(t + late_s), draw(t))) for t in times]


def stream(topic, signal, names=JOINTS, times=SAMPLES_S, stamp=ns, called=None):
    columns = [JOINTS.index(name) for name in names]
    names = names if called is None else called
    return [
        (topic, JOINT_STATE, ns(t), encode_joint_state(stamp(t), names, signal(t)[columns]))
        for t in times
    ]


def array(topic, t, values):
    layout = make("std_msgs/MultiArrayLayout", [], 0)
    return row(topic, t, make("std_msgs/Float64MultiArray", layout, np.array(values, float)))


def trajectory(t, points, names=JOINTS, stamp=ns, speeds=None):
    """`points` has the positions by their time from the start."""
    none = np.empty(0)
    made = [
        make(
            "trajectory_msgs/JointTrajectoryPoint",
            *(np.array(positions, float), none if speeds is None else np.array(speeds), none, none),
            make("builtin_interfaces/Duration", *divmod(round(due_s * 1e9), 10**9)),
        )
        for due_s, positions in points.items()
    ]
    kind = JOINT_TRAJECTORY.replace("/msg/", "/")
    return row(COMMANDS, t, make(kind, header(stamp(t)), list(names), made))


def recording(**replaced):
    """Rows for `write_foreign`. Replace camera, states or commands, or add other streams."""
    streams = {"states": stream(STATES, went), "commands": stream(COMMANDS, told), **replaced}
    streams["camera"] = replaced["camera"] if "camera" in replaced else camera()
    return sorted((one for rows in streams.values() for one in rows), key=lambda one: one[2])
