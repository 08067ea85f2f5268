"""A take's frames, joints, events and edits in seconds from its first frame, for the player."""

from __future__ import annotations

from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tfp_core.bags import TakeEvent
from tfp_core.bags.annotations import Trim
from tfp_core.bags.marks import Marks
from tfp_core.config import TaskConfig
from tfp_core.review.entry import Entry
from tfp_core.review.recording import Recording
from tfp_core.review.wording import plain
from tfp_core.sensing.stamps import NS_PER_S

_DEFAULT_SIZE = 4, 3


class Event(NamedTuple):
    seconds: float
    label: str
    kind: Literal["mark", "recorded", "removed"]
    stored: TakeEvent


def _seconds(recording: Recording, stamps_ns: NDArray[np.int64]) -> list[float]:
    return np.round((stamps_ns - recording.stamps_ns[0]) / NS_PER_S, 9).tolist()


def playback(recording: Recording) -> dict[str, Any]:
    """What no edit changes."""
    sizes = {stream.topic: stream.size for stream in recording.report.streams}
    values = recording.plots.astype(np.float64).round(4)
    plots = np.where(np.isfinite(values), values, np.array(None)).tolist()
    return {
        "times": _seconds(recording, recording.stamps_ns),
        "cameras": [
            {
                "name": plain(camera.name),
                "size": sizes.get(camera.topic) or _DEFAULT_SIZE,
                "times": _seconds(recording, camera.frames[:, 0]),
            }
            for camera in recording.cameras
        ],
        "joints": [
            {"name": plain(name), "state": state, "command": command}
            for name, (state, command) in zip(recording.joints, plots, strict=True)
        ],
    }


def events(entry: Entry, config: TaskConfig | None) -> list[Event]:
    """The recorded events and the marks, in order."""
    if entry.recording is None or not entry.is_playable:
        return []
    seconds = entry.recording.seconds
    found = [
        Event(seconds(mark.stamp_ns), plain(mark.name), "mark", mark)
        for mark in Marks.of(entry.annotations, entry.take, config).named
    ]
    for event in entry.take.events if entry.take else ():
        is_removed = event in entry.annotations.removed_events
        found.append(
            Event(
                seconds(event.stamp_ns),
                plain(event.name),
                "removed" if is_removed else "recorded",
                event,
            )
        )
    return sorted(found, key=lambda event: event.seconds)


def kept_s(entry: Entry) -> tuple[float, float] | None:
    """The start and the end of the trim, if there is one."""
    trim: Trim | None = entry.annotations.trim
    if trim is None or entry.recording is None or not entry.is_playable:
        return None
    return (
        0.0 if trim.start_ns is None else entry.recording.seconds(trim.start_ns),
        entry.recording.duration_s if trim.end_ns is None else entry.recording.seconds(trim.end_ns),
    )


def overlay(entry: Entry, recording: Recording, config: TaskConfig | None) -> dict[str, Any]:
    """What is drawn along the scrubber."""
    marks = Marks.of(entry.annotations, entry.take, config)
    marks_s = [recording.seconds(mark.stamp_ns) for mark in marks.events]
    ends_ns = recording.stamps_ns[[0, -1]].tolist()
    spans = entry.take.control_spans(*ends_ns) if entry.take and entry.is_trial else []
    return {
        "events": [
            {"at": event.seconds, "label": event.label, "kind": event.kind}
            for event in events(entry, config)
            if event.kind != "removed"
        ],
        "holds": [[marks_s[start], marks_s[end]] for start, end in marks.spans],
        "control": [
            {"who": who, "span": [recording.seconds(start_ns), recording.seconds(end_ns)]}
            for who, start_ns, end_ns in spans
        ],
        "kept": kept_s(entry),
    }
