"""Which messages give the robot's joints, where several publishers may share a topic."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from tfp_core.config import TaskConfig
from tfp_core.sensing.joints import joint_positions
from tfp_core.sensing.stamps import to_ns

_MOST_SOURCES = 64  # each pattern of missing readings is one
_MOST_NAMES_SHOWN = 50


class Positions(NamedTuple):
    """The part of a `JointState` that is the robot's."""

    name: tuple[str, ...]
    position: tuple[float, ...]


class JointSources:
    """As in a bag, the messages on a topic that carry the same joints are one stream."""

    def __init__(self, config: TaskConfig) -> None:
        self._robot = config.robot
        self._max_skew_ns = to_ns(config.observation.max_skew_s)
        self._streams: dict[tuple[str, tuple[str, ...]], str] = {}  # by topic and joints
        self._heard: set[str] = set()
        self.topics: dict[str, str] = {}  # by stream

    def sort(self, topic: str, message: Any) -> tuple[str, Positions] | None:
        """A message's stream and positions. None if it has nothing for this robot."""
        if len(self._heard) < _MOST_NAMES_SHOWN:
            self._heard.update(message.name)
        found = joint_positions(self._robot.joints, topic, message)
        names = tuple(name for name in self._robot.joints if name in found)
        if (topic, names) not in self._streams:
            if not names or len(self._streams) >= _MOST_SOURCES:
                return None
            stream = f"{topic} ({', '.join(names)})" if topic in self.topics else topic
            self._streams[topic, names] = stream
            self.topics[stream] = topic
        return self._streams[topic, names], Positions(names, tuple(found[n] for n in names))

    def choose(self, last_stamp_ns: Callable[[str], int | None]) -> list[str] | None:
        """The streams to pair with, or None until they have every joint.

        Of two with a joint in common, the fuller one wins for as long as it keeps coming.
        """
        last_ns = {key: last_stamp_ns(stream) or 0 for key, stream in self._streams.items()}
        stale_ns = max(last_ns.values(), default=0) - self._max_skew_ns
        chosen = []
        covered = set[tuple[str, str]]()
        for topic, names in sorted(last_ns, key=lambda k: (last_ns[k] < stale_ns, -len(k[1]))):
            own = {(topic, name) for name in names}
            if covered.isdisjoint(own):
                chosen.append(self._streams[topic, names])
                covered |= own
        return chosen if {name for _, name in covered} == set(self._robot.joints) else None

    def explain_lack(self) -> str:
        """Why `choose` gives None."""
        given = {name for _, names in self._streams for name in names}
        lacking = ", ".join(name for name in self._robot.joints if name not in given)
        topics = ", ".join(self._robot.state_topics)
        if not lacking:
            return (
                f"{topics}: its messages overlap in some joints and lack others. Give each joint "
                "one publisher."
            )
        return (
            f"{topics}: no finite position for joint {lacking} (found: "
            f"{', '.join(sorted(self._heard)[:_MOST_NAMES_SHOWN]) or 'none'}). Start its "
            "publisher, or check robot.joints in the task's config."
        )
