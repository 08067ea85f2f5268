"""One pass over a bag that leaves each stream's usable stamps, by the same rules as live."""

from __future__ import annotations

import zlib
from array import array
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from tfp_core.bags.commands import CommandLog
from tfp_core.bags.reader import Bag
from tfp_core.bags.streams import Streams
from tfp_core.bags.track import Track, admit_stamps
from tfp_core.bags.video import is_video, messages_with_pictures
from tfp_core.config.task import CommandsConfig
from tfp_core.errors import TfpError
from tfp_core.sensing.joints import joint_positions, named_positions, names_on
from tfp_core.sensing.stamps import capture_ns, stamp_ns, to_ns

__all__ = ["Track", "Tracks", "admit_stamps", "in_state_units", "read_tracks"]


@dataclass
class Tracks:
    cameras: dict[str, Track] = field(default_factory=dict)  # by camera name
    states: list[Track] = field(default_factory=list)
    actions: list[Track] = field(default_factory=list)  # one for each topic
    undecodable: dict[str, tuple[int, str]] = field(default_factory=dict)  # count, first cause
    assumptions: list[str] = field(default_factory=list)  # about commands that leave things unsaid

    @property
    def observed(self) -> list[Track]:
        """What an observation draws on, the reference camera first."""
        return [*self.cameras.values(), *self.states]

    @property
    def everything(self) -> list[Track]:
        return [*self.observed, *self.actions]

    def leave_out(self, topic: str, cause: str, count: int = 1) -> None:
        before, first_cause = self.undecodable.get(topic, (0, cause))
        self.undecodable[topic] = before + count, first_cause


class _Collector:
    def __init__(self) -> None:
        self.stamps, self.logs, self.values = array("q"), array("q"), array("d")

    def add(self, message: Any, log_time_ns: int, values: Sequence[float]) -> None:
        self.stamps.append(stamp_ns(message.header.stamp))
        self.logs.append(log_time_ns)
        self.values.extend(values)

    def track(self, topic: str, names: tuple[str, ...], offset_s: float = 0.0) -> Track:
        captured = [capture_ns(stamp, offset_s) for stamp in self.stamps]
        kept, refused, rewound = admit_stamps(captured, self.logs)
        rows = np.array(kept, np.int64)
        values = np.array(self.values).reshape(len(self.stamps), -1)[rows]
        stamps, logs = (np.array(column, np.int64)[rows] for column in (captured, self.logs))
        return Track(topic, stamps, logs, rows, names, values, refused, rewound, offset_s)


def _has_none_of(joints: Sequence[str], found: Sequence[str], key: str = "robot.joints") -> str:
    return (
        f"it has none of the joints {', '.join(joints)} (found: {', '.join(sorted(found))}). "
        f"Check {key} in the task's config."
    )


def _state_tracks(
    tracks: Tracks, topic: str, groups: dict[tuple[str, ...], _Collector]
) -> list[Track]:
    """Of two publishers with a joint in common, the fuller one, unless it spoke only briefly."""
    spans_ns = {names: max(group.logs) - min(group.logs) for names, group in groups.items()}
    lasting = {names for names in groups if 2 * spans_ns[names] >= max(spans_ns.values())}
    if set().union(*lasting) != set().union(*groups):
        lasting = set(groups)
    found, covered = [], set[str]()
    for names in sorted(groups, key=lambda names: (names not in lasting, -len(names))):
        if not covered & set(names):
            found.append(groups[names].track(topic, names))
            covered.update(names)
        elif lacking := ", ".join(sorted(covered - set(names))):
            count = len(groups[names].stamps)
            tracks.leave_out(topic, f"it has no finite position for {lacking}.", count)
    return found


def in_state_units(track: Track, rules: CommandsConfig) -> Track:
    """A track of named commands, converted as the config says."""
    scales = [rules.scale.get(name, 1.0) for name in track.names]
    offsets = [rules.offset.get(name, 0.0) for name in track.names]
    return replace(
        track,
        stamps_ns=track.stamps_ns - to_ns(rules.stamp_offset_s),
        values=track.values * scales + offsets,
        stated_offset_s=rules.stamp_offset_s,
    )


def _name_commands(tracks: Tracks, found: Sequence[Track], streams: Streams) -> list[Track]:
    """Arrays stand for the joints that no other topic commands, in the config's order."""
    joints, named = streams.joints, {}
    for track in found:
        if track.named:
            named[track.topic] = own = track.renamed(names_on(track.topic, joints))
            if not own.names:
                key = "robot.joints and robot.commands.joints"
                tracks.leave_out(track.topic, _has_none_of(joints, track.names, key), len(track))
    rest = [name for name in joints if not any(name in own.names for own in named.values())]
    arrays = [track for track in found if not track.named]
    fits = sum(len(track.names) for track in arrays) == len(rest)
    for track in arrays:
        width = len(track.names)
        if fits:
            own_joints, rest = rest[:width], rest[width:]
            named[track.topic] = track.renamed(dict(zip(track.names, own_joints, strict=True)))
            tracks.assumptions.append(
                f"{track.topic}: has no names, so its values are taken as {', '.join(own_joints)}"
            )
        else:
            cause = (
                f"it has {width} values without names, for the joints "
                f"{', '.join(rest) or 'that other topics command'}. List what each stands for in "
                "robot.commands.joints."
            )
            tracks.leave_out(track.topic, cause, len(track))
    usable = [named[track.topic] for track in found if track.topic in named]
    return [in_state_units(track, streams.commands) for track in usable if track.names]


def read_tracks(
    bag: Bag, streams: Streams, on_frame: Callable[[str, Any], None] | None = None
) -> Tracks:
    """Read the streams. `on_frame(camera, message)` may raise `TfpError` to leave a frame out."""
    cameras = {topic: name for name, topic in streams.cameras.items()}
    joints, tracks = streams.joints, Tracks()
    frames: dict[str, _Collector] = defaultdict(_Collector)
    # Several publishers may share one JointState topic, each with its own joints.
    groups = {t: defaultdict[tuple[str, ...], _Collector](_Collector) for t in streams.states}
    seen: dict[str, set[str]] = defaultdict(set)
    logs = {t: CommandLog(t, streams.commands.joints.get(t, ())) for t in streams.actions}

    def add_state(topic: str, message: Any, log_time_ns: int) -> None:
        seen[topic].update(positions := named_positions(message))
        positions = joint_positions(joints, topic, message) if joints else positions
        if names := tuple(sorted(positions)):
            groups[topic][names].add(message, log_time_ns, [positions[name] for name in names])
        elif not message.name or not joints or names_on(topic, joints).keys() & message.name:
            raise TfpError("it has no finite position for each name.")

    for raw in messages_with_pictures(bag, streams.topics):
        try:
            message = bag.decode(raw)
            if raw.topic in cameras:
                if on_frame:
                    on_frame(cameras[raw.topic], message)
                frames[raw.topic].add(message, raw.log_time_ns, [zlib.crc32(message.data)])
            if raw.topic in groups:
                add_state(raw.topic, message, raw.log_time_ns)
            if raw.topic in logs:
                logs[raw.topic].add(message, raw.log_time_ns)
        except TfpError as error:
            tracks.leave_out(raw.topic, str(error).removeprefix(f"{bag.path}: {raw.topic}: "))

    for topic, name in cameras.items():
        if is_video(bag, topic) and (lost := bag.topics[topic].count - len(frames[topic].stamps)):
            tracks.leave_out(topic, "they are damaged or come before a key frame.", lost)
        if frames[topic].stamps:
            rules = streams.camera_rules.get(name)
            offset_s = rules.stamp_offset_s if rules else 0.0
            tracks.cameras[name] = frames[topic].track(topic, (), offset_s)
    for topic in streams.states:
        tracks.states += _state_tracks(tracks, topic, groups[topic])
        if seen[topic] and not groups[topic]:
            tracks.leave_out(
                topic, _has_none_of(joints, list(seen[topic])), bag.topics[topic].count
            )
    found = [track for log in logs.values() if (track := log.track(tracks.states)) is not None]
    tracks.actions = _name_commands(tracks, found, streams) if joints else found
    tracks.assumptions += [
        f"{track.topic}: has no stamps, so its commands are timed by their arrival"
        for track in tracks.actions
        if track.by_arrival
    ]
    return tracks
