"""Which of a bag's topics are the cameras, the joint states and the actions."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from tfp_core.bags.definitions import (
    CAMERA_TYPES,
    COMMAND_TYPES,
    JOINT_STATE,
    JOINT_TRAJECTORY,
    full_type,
)
from tfp_core.bags.reader import Bag
from tfp_core.bags.take import TopicRoles
from tfp_core.config import CameraConfig, TaskConfig
from tfp_core.config.task import CommandsConfig
from tfp_core.errors import TfpError

_COMMAND_WORDS = (
    *("command", "cmd", "action", "target", "goal", "desired", "setpoint"),
    *("leader", "master", "gello", "teleop"),  # an arm that a person moves
)
_SIDE_IMAGE_WORDS = ("depth", "disparity", "infra", "mask", "debug", "theora")
_MOVING_CAMERA_WORDS = ("wrist", "hand", "gripper")


@dataclass(frozen=True)
class Streams:
    """Topics by the bag's own names."""

    cameras: dict[str, str]  # camera name to topic, the reference camera first
    states: tuple[str, ...]
    actions: tuple[str, ...]  # empty when actions are future states
    joints: tuple[str, ...]  # empty for "all that there are"
    camera_rules: Mapping[str, CameraConfig] = field(default_factory=dict)  # by camera name
    commands: CommandsConfig = field(default_factory=CommandsConfig)

    @property
    def topics(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((*self.cameras.values(), *self.states, *self.actions)))


def topics_of(bag: Bag, *types: str) -> list[str]:
    """The topics of these types that hold messages."""
    return [
        name for name, info in bag.topics.items() if full_type(info.type) in types and info.count
    ]


def _in_bag(rules: CommandsConfig, topics: Mapping[str, str | None]) -> CommandsConfig:
    """With the bag's names for the topics."""
    listed = {name: joints for topic, joints in rules.joints.items() if (name := topics.get(topic))}
    return rules.model_copy(update={"joints": listed})


def resolve_streams(bag: Bag, config: TaskConfig, with_actions: bool = True) -> Streams:
    """Find each of the config's topics in the bag, or say which is missing, empty or mistyped."""
    roles, robot = bag.take.roles if bag.take else TopicRoles(), config.robot
    everything = (*config.observation_topics, *robot.action_topics)

    def one(topic: str, recorded_as: str, types: Sequence[str], remedy: str = "") -> str:
        try:
            name = bag.resolve(topic, recorded_as, everything)
            info = bag.topics[name]
            if full_type(info.type) not in types:
                raise TfpError(f"{bag.path}: {name}: is {info.type}, not {' or '.join(types)}.")
            if not info.count:
                raise TfpError(f"{bag.path}: {name}: has no messages. Was its publisher running?")
        except TfpError as error:
            raise TfpError(f"{error} {remedy}".strip()) from None
        return name

    def joint_topics(
        topics: Sequence[str], recorded: Sequence[str], types: Sequence[str], remedy: str = ""
    ) -> tuple[str, ...]:
        if len(recorded) != len(topics):
            recorded = [""] * len(topics)
        return tuple(one(*pair, types, remedy) for pair in zip(topics, recorded, strict=True))

    cameras = {
        c.name: one(c.topic, roles.cameras.get(c.name, ""), CAMERA_TYPES) for c in config.cameras
    }
    if len(set(cameras.values())) < len(cameras):
        raise TfpError(f"{bag.path}: two cameras lead to one topic ({cameras}). Check the config.")
    states = joint_topics(robot.state_topics, roles.states, [JOINT_STATE])
    actions: tuple[str, ...] = ()
    if with_actions and robot.action_source == "commands":
        remedy = "To learn from where the joints went, set robot.action_source=future_states."
        actions = joint_topics(robot.action_topics, roles.actions, COMMAND_TYPES, remedy)
    rules = _in_bag(config.command_rules, dict(zip(robot.action_topics, actions, strict=False)))
    camera_rules = {camera.name: camera for camera in config.cameras}
    return Streams(cameras, states, actions, robot.joints, camera_rules, rules)


def _camera_name(topic: str, taken: Sequence[str]) -> str:
    generic = (
        "camera",
        "cam",
        "color",
        "rgb",
        "compressed",
        "raw",
        "compressedDepth",
        "video",
        "ffmpeg",
    )
    parts = [p for p in topic.split("/") if p and p not in generic and not p.startswith("image")]
    for length in range(1, len(parts) + 1):
        if (name := "_".join(parts[-length:])) not in taken:
            return name
    return f"camera{len(taken) + 1}" if taken else "camera"


def guess_streams(bag: Bag) -> Streams:
    """The roles that a take recorded; for any other bag, a guess from types and names."""
    images, joints = topics_of(bag, *CAMERA_TYPES), topics_of(bag, JOINT_STATE)
    commands = topics_of(bag, *COMMAND_TYPES)
    if bag.take and bag.take.roles.cameras:
        roles, rules = bag.take.roles, bag.take.command_rules
        return Streams(
            {
                name: t
                for name, role in roles.cameras.items()
                if (t := bag.find(role)) in images and t
            },
            tuple(t for role in roles.states if (t := bag.find(role)) in joints and t),
            tuple(t for role in roles.actions if (t := bag.find(role)) in commands and t),
            bag.take.joints,
            commands=_in_bag(rules, {topic: bag.find(topic) for topic in rules.joints}),
        )

    def mentions(topic: str, words: Sequence[str]) -> bool:
        return any(word in topic.lower() for word in words)

    transports = ("/compressed", "/ffmpeg", "/foxglove")
    images = [t for t in images if not (t.endswith(transports) and t.rpartition("/")[0] in images)]
    images = [t for t in images if not mentions(t, _SIDE_IMAGE_WORDS)] or images
    cameras: dict[str, str] = {}
    for topic in sorted(images, key=lambda t: (mentions(t, _MOVING_CAMERA_WORDS), t)):
        cameras[_camera_name(topic, list(cameras))] = topic
    trajectories = topics_of(bag, JOINT_TRAJECTORY)
    actions = tuple(t for t in commands if t in trajectories or mentions(t, _COMMAND_WORDS))
    if set(joints) <= set(actions):  # a robot's own name may hold such a word
        actions = tuple(t for t in actions if t not in joints or not t.endswith("joint_states"))
    return Streams(cameras, tuple(t for t in joints if t not in actions), actions, ())
