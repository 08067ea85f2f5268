"""One take's frames and the marks on them."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tfp_core.bags import Bag, TakeEvent, TakeInfo
from tfp_core.bags.annotations import Annotations, read_annotations
from tfp_core.bags.holds import Holds, between_events, hold_spans
from tfp_core.bags.quality import task_holds
from tfp_core.bags.streams import Streams, guess_streams, resolve_streams
from tfp_core.bags.take import Outcome
from tfp_core.bags.tracks import read_tracks
from tfp_core.config import TaskConfig
from tfp_core.errors import TfpError
from tfp_core.sensing.stamps import to_ns, to_s
from tfp_training.data.spool import FrameSpool


class Frames:
    """A take's pictures, numbered by the reference camera's usable frames."""

    def __init__(self, path: Path, config: TaskConfig | None) -> None:
        self._spool = FrameSpool()
        try:
            with Bag(path) as bag:
                streams = resolve_streams(bag, config, False) if config else guess_streams(bag)
                tracks = read_tracks(bag, Streams(streams.cameras, (), (), ()), self._spool.add)
            self._tracks = {name: track for name, track in tracks.cameras.items() if len(track)}
            if not self._tracks:
                raise TfpError(f"{path}: has no stamped pictures to mark. See `tfp inspect`.")
        except BaseException:
            self.close()
            raise
        self.path, self.take = path, bag.take
        self.cameras = list(self._tracks)
        self.stamps_ns = self._tracks[self.cameras[0]].stamps_ns

    def __len__(self) -> int:
        return len(self.stamps_ns)

    def seconds(self, stamp_ns: int) -> float:
        return to_s(int(stamp_ns - self.stamps_ns[0]))

    def nearest(self, stamp_ns: int) -> int:
        return int(np.abs(self.stamps_ns - stamp_ns).argmin())

    def picture(self, camera: str, frame: int) -> NDArray[np.uint8]:
        """The camera's latest picture at that frame, or its first."""
        track = self._tracks[camera]
        row = max(0, int(np.searchsorted(track.stamps_ns, self.stamps_ns[frame], "right")) - 1)
        return self._spool.picture(camera, int(track.indices[row]))

    def parse_mark(self, text: str) -> TakeEvent:
        """`[NAME=]FRAME`, or `[NAME=]SECONDSs` for the frame nearest that time from the first."""
        name, _, place = text.rpartition("=")
        length_s = self.seconds(self.stamps_ns[-1])
        try:
            if not place.endswith("s"):
                frame = int(place)
            elif 0 <= (seconds := float(place[:-1])) <= length_s + 0.05:
                frame = self.nearest(self.stamps_ns[0] + to_ns(seconds))
            else:
                frame = -1
        except ValueError:
            frame = -1
        if not 0 <= frame < len(self):
            raise TfpError(
                f"{self.path}: cannot mark '{text}'. Give a frame from 0 to {len(self) - 1}, or a "
                f"time from 0s to {length_s:.2f}s, as in --mark 42 or --mark enter=2.1s."
            )
        return TakeEvent(name=name, stamp_ns=int(self.stamps_ns[frame]))

    def close(self) -> None:
        self._spool.close()


@dataclass
class Marks:
    """Events in time order, and the verdict that follows from them unless one is `forced`."""

    events: list[TakeEvent]
    recorded: Outcome
    targets_s: tuple[float, ...]
    tolerance_s: float
    forced: Outcome = "unknown"

    @classmethod
    def load(cls, path: Path, take: TakeInfo | None, config: TaskConfig | None) -> Marks:
        saved = read_annotations(path) or Annotations()
        marks = cls(
            list(saved.events), take.outcome if take else "unknown", *task_holds(take, config)
        )
        marks.forced = saved.outcome if saved.outcome_by == "person" else "unknown"
        return marks

    def toggle(self, event: TakeEvent) -> None:
        """Add the event, or remove the one that is at its stamp."""
        others = [known for known in self.events if known.stamp_ns != event.stamp_ns]
        added = [event] if len(others) == len(self.events) else []
        self.events = sorted(others + added, key=lambda known: known.stamp_ns)

    @property
    def named(self) -> tuple[TakeEvent, ...]:
        """The events, those without a name called after their place."""
        names = {}
        for number, (start, end) in enumerate(self.spans, start=1):
            names.update({start: f"hold{number}_start", end: f"hold{number}_end"})
        return tuple(
            TakeEvent(name=event.name or names.get(place, "start"), stamp_ns=event.stamp_ns)
            for place, event in enumerate(self.events)
        )

    @property
    def spans(self) -> list[tuple[int, int]]:
        return hold_spans(len(self.events), len(self.targets_s))

    @property
    def unfinished(self) -> bool:
        """Whether the last event starts a hold that nothing ends."""
        return len(self.events) != (self.spans[-1][1] + 1 if self.spans else 0)

    @property
    def holds_s(self) -> tuple[float, ...]:
        return between_events(self.events, len(self.targets_s))

    @property
    def misses(self) -> list[str]:
        if len(self.events) < 2:
            return []
        return Holds(self.holds_s, "annotations", True).misses(self.targets_s, self.tolerance_s)

    @property
    def timed(self) -> Outcome:
        """Good timing does not redeem a take that failed in another way."""
        if not self.targets_s or len(self.events) < 2:
            return "unknown"
        return "failure" if self.misses or self.recorded == "failure" else "success"

    @property
    def outcome(self) -> Outcome:
        return next((o for o in (self.forced, self.timed) if o != "unknown"), self.recorded)

    def annotations(self) -> Annotations:
        events = tuple(self.events)
        if self.forced != "unknown":
            return Annotations(events=events, outcome=self.forced, outcome_by="person")
        return Annotations(events=events, outcome=self.timed, outcome_by="timing")

    def describe(self) -> str:
        held = ", ".join(f"{seconds:.2f}" for seconds in self.holds_s)
        why = "; ".join(self.misses) or (f"held {held} s" if held else "no hold is marked")
        return f"{self.outcome} ({why})"
