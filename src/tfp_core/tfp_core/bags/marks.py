"""A take's marks while they are edited, and the outcome that follows from their timing."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from pathlib import Path

from tfp_core.bags.annotations import Annotations, read_annotations
from tfp_core.bags.asked import take_goal, task_holds
from tfp_core.bags.holds import Holds, between_events, hold_spans
from tfp_core.bags.take import Outcome, TakeEvent, TakeInfo
from tfp_core.config import TaskConfig
from tfp_core.config.goals import format_goal


@dataclass
class Marks:
    """Events in time order, and the verdict that follows from them unless one is `forced`."""

    events: list[TakeEvent]
    recorded: Outcome
    targets_s: tuple[float, ...]
    tolerance_s: float
    forced: Outcome = "unknown"
    saved: Annotations = field(default_factory=Annotations)  # whose other edits are kept
    goal: dict[str, float] = field(default_factory=dict)

    @classmethod
    def of(cls, saved: Annotations, take: TakeInfo | None, config: TaskConfig | None) -> Marks:
        events = sorted(saved.events, key=lambda event: event.stamp_ns)
        forced = saved.outcome if saved.outcome_by == "person" else "unknown"
        recorded = take.outcome if take else "unknown"
        goal = take_goal(take, saved, config)
        return cls(events, recorded, *task_holds(take, config, saved), forced, saved, goal)

    @classmethod
    def load(cls, path: Path, take: TakeInfo | None, config: TaskConfig | None) -> Marks:
        return cls.of(read_annotations(path) or Annotations(), take, config)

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
    def wanted(self) -> str:
        """The targets in words. One whose goal the take lacks is a question mark."""
        return ", ".join("?" if math.isnan(s) else f"{s:g}" for s in self.targets_s)

    @property
    def misses(self) -> list[str]:
        if len(self.events) < 2:
            return []
        return Holds(self.holds_s, "annotations", True).misses(self.targets_s, self.tolerance_s)

    @property
    def timed(self) -> Outcome:
        """Good timing does not redeem a take that failed in another way."""
        if not self.targets_s or len(self.events) < 2 or any(map(math.isnan, self.targets_s)):
            return "unknown"
        return "failure" if self.misses or self.recorded == "failure" else "success"

    @property
    def outcome(self) -> Outcome:
        return next((o for o in (self.forced, self.timed) if o != "unknown"), self.recorded)

    def annotations(self) -> Annotations:
        events = tuple(self.events)
        if self.forced != "unknown":
            return self.saved.updated(events=events, outcome=self.forced, outcome_by="person")
        return self.saved.updated(events=events, outcome=self.timed, outcome_by="timing")

    def describe(self) -> str:
        held = ", ".join(f"{seconds:.2f}" for seconds in self.holds_s)
        why = "; ".join(self.misses) or (f"held {held} s" if held else "no hold is marked")
        goal = f"; goal {format_goal(self.goal)}" if self.goal else ""
        return f"{self.outcome} ({why}{goal})"
