"""Starting, saving and discarding takes."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tfp_core.bags import BagWriter, TakeEvent, TakeInfo, Takeover, WriteFailed
from tfp_core.bags.annotations import set_outcome
from tfp_core.bags.take import Outcome
from tfp_core.config.goals import Goal
from tfp_core.errors import TfpError
from tfp_recorder.capture.take_writer import TakeWriter
from tfp_recorder.capture.topics import StoredTopic
from tfp_ros.arrival import Arrival
from tfp_ros.take_folder import TakeFolder

_CHECKPOINT_PERIOD_S = 0.25
# A take stops at this fraction of the floor for starting, with room left to close the bag.
_RESERVE = 0.1


@dataclass
class Take:
    """The take that is being recorded. `details` are fields of its `TakeInfo`."""

    writer: TakeWriter
    started_ns: int
    details: dict[str, Any] = field(default_factory=dict)
    markers_ns: list[int] = field(default_factory=list)
    takeovers: list[Takeover] = field(default_factory=list)
    scene_events: dict[str, int] = field(default_factory=dict)
    warnings: dict[tuple[str, str], str] = field(default_factory=dict)
    heard: set[str] = field(default_factory=set)  # the topics that it has messages of

    def description(self) -> dict[str, Any]:
        named = [*self.scene_events.items(), *(("marker", stamp) for stamp in self.markers_ns)]
        events = [TakeEvent(name=name, stamp_ns=max(stamp, 0)) for name, stamp in named]
        # The writer adds its own note on losses, with the totals.
        notes = [f"{t}: {text}" for (t, kind), text in self.warnings.items() if kind != "lost"]
        return {
            **self.details,
            "events": sorted(events, key=lambda event: event.stamp_ns),
            "notes": tuple(notes),
            "takeovers": tuple(self.takeovers),
        }


class Recorder:
    """Each request returns the take's path, or raises a `TfpError` that says why not."""

    def __init__(
        self,
        folder: TakeFolder,
        info: TakeInfo,
        topics: Mapping[str, StoredTopic],
        *,
        queue_bytes: int,
        min_free_bytes: int,
        open_bag: Callable[[Path, TakeInfo], BagWriter] = BagWriter,
    ) -> None:
        self.folder = folder
        self.take: Take | None = None
        # The last take that is still in the folder, and why it stopped by itself, if it did.
        self.last: Path | None = None
        self.problem = ""
        self._info = info
        self._topics = topics
        self._open_bag = open_bag
        self._queue_bytes = queue_bytes
        self._min_free_bytes = min_free_bytes
        self._latched: dict[str, Arrival] = {}
        # Each with whether it was discarded while it ran, and so has no verdict.
        self._discarded: list[tuple[Path, bool]] = []
        self._unjudged = False
        self._checkpoint_due_s = 0.0

    @property
    def state(self) -> str:
        """`recording`, `idle`, or `unjudged` while a restored take has no verdict."""
        return "recording" if self.take else "unjudged" if self._unjudged else "idle"

    @property
    def discarded(self) -> int:
        """How many takes `undo` can bring back."""
        return len(self._discarded)

    def receive(self, arrivals: Iterable[Arrival]) -> None:
        for arrival in arrivals:
            if self._topics[arrival.topic].latched:
                self._latched[arrival.topic] = arrival
            if self.take is not None:
                self.take.heard.add(arrival.topic)
                self.take.writer.put(arrival)

    def watch(self, now_s: float) -> None:
        """Call often, with the steady clock. Stops the take if the disk cannot take it."""
        if self.take is None or now_s < self._checkpoint_due_s:
            return
        self._checkpoint_due_s = now_s + _CHECKPOINT_PERIOD_S
        writer = self.take.writer
        if writer.failure:
            self.interrupt(writer.failure)
        elif (free := self.folder.free_bytes()) < _RESERVE * self._min_free_bytes:
            self.interrupt(
                f"{writer.path}: the disk is full ({free / 1e6:.0f} MB left). "
                "Free some space and record it again."
            )
        else:
            writer.checkpoint(**self.take.description())

    def check_ready(self) -> None:
        """Raise if a take could not start now."""
        if self.take is not None:
            raise TfpError(f"{self.take.writer.path.name} is being recorded. Save or discard it.")
        self.folder.prepare()
        if (free := self.folder.free_bytes()) < self._min_free_bytes:
            raise TfpError(
                f"{self.folder.path}: only {free / 1e9:.2f} GB are free, and a take needs "
                f"{self._min_free_bytes / 1e9:g} GB. Free some space, or lower min_free_gb."
            )

    def start(self, now_ns: int, goal: Goal | None = None) -> Path:
        self.check_ready()
        path = self.folder.claim()
        try:
            bag = self._open_bag(path, self._info.with_goal(goal or {}))
        except WriteFailed as error:
            shutil.rmtree(path, ignore_errors=True)  # claimed a moment ago, and holds no message
            raise TfpError(
                f"{self.folder.path}: cannot hold a new take: "
                f"{getattr(error.__cause__, 'strerror', error)}. Check the disk."
            ) from error
        self.take = Take(TakeWriter(bag, self._topics, self._queue_bytes), now_ns)
        if goal:
            self.take.details["goal"] = goal
        self.problem = ""
        self._unjudged = False
        # These are published on change, so their value at the start was sent before it.
        for arrival in self._latched.values():
            self.take.writer.put(arrival._replace(log_ns=now_ns, lost_before=0))
        return bag.path

    def save(self, outcome: Outcome) -> Path:
        if self._unjudged and self.last is not None:
            try:
                set_outcome(self.last, outcome)
            except OSError as error:
                raise TfpError(f"{self.last}: cannot be judged: {error.strerror}.") from error
            self._unjudged = False
            return self.last
        if self.take is None:
            raise TfpError(self.problem or "No take is being recorded. Start one first.")
        path = self._finish(self.take, outcome=outcome)
        if self.problem:
            raise TfpError(self.problem)
        return path

    def interrupt(self, reason: str) -> None:
        """End the take, if there is one, and keep it as incomplete."""
        if self.take is not None:
            self._finish(self.take, interrupted=reason)
            self.problem = self.problem or reason

    def discard(self) -> Path:
        """Set aside the take that is being recorded, or else the last one."""
        if self.take is not None:
            self._finish(self.take)
            self._unjudged = True
        if self.last is None:
            raise TfpError("There is no take to discard.")
        path = self.folder.discard(self.last)
        self._discarded.append((path, self._unjudged))
        self.last = None
        self.problem = ""
        self._unjudged = False
        return path

    def undo(self) -> Path:
        """Bring back the take that was discarded last."""
        if self.take is not None:
            raise TfpError("Save or discard the take that is being recorded first.")
        if not self._discarded:
            raise TfpError("No take has been discarded since the recorder started.")
        path, unjudged = self._discarded.pop()
        self.last = self.folder.restore(path)
        self.problem = ""
        self._unjudged = unjudged
        return self.last

    def _finish(self, take: Take, **updates: Any) -> Path:
        self.take = None
        take.writer.close(**take.description(), **updates)
        self.last = take.writer.path
        self.problem = take.writer.failure
        return take.writer.path
