"""The edits of a review. Each gives a take's next annotations from those that are on disk."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from tfp_core.bags import TakeEvent
from tfp_core.bags.annotations import Annotations, Trim
from tfp_core.bags.marks import Marks
from tfp_core.bags.take import Outcome
from tfp_core.errors import TfpError


@dataclass(frozen=True)
class Edit:
    name: str  # as in "Undo the mark"
    apply: Callable[[Marks], Annotations]


def add_mark(stamp_ns: int) -> Edit:
    def apply(marks: Marks) -> Annotations:
        if any(event.stamp_ns == stamp_ns for event in marks.events):
            return marks.saved
        marks.toggle(TakeEvent(name="", stamp_ns=stamp_ns))
        return marks.annotations()

    return Edit("the mark", apply)


def remove_mark(stamp_ns: int) -> Edit:
    def apply(marks: Marks) -> Annotations:
        marks.events = [event for event in marks.events if event.stamp_ns != stamp_ns]
        return marks.annotations()

    return Edit("removing the mark", apply)


def set_removed(event: TakeEvent, is_removed: bool) -> Edit:
    """A recorded event stays in the bag, so it can be brought back at any time."""

    def apply(marks: Marks) -> Annotations:
        others = [known for known in marks.saved.removed_events if known != event]
        return marks.saved.updated(removed_events=others + [event] * is_removed)

    return Edit("removing the event" if is_removed else "restoring the event", apply)


def trim(**ends: int | None) -> Edit:
    """`ends` may have `start_ns` and `end_ns`. None keeps the take's own."""

    def apply(marks: Marks) -> Annotations:
        try:
            kept = Trim(**{**dict(marks.saved.trim or Trim()), **ends})
        except ValueError:
            raise TfpError("A trim must end after it starts. Move to another frame.") from None
        return marks.saved.updated(trim=None if kept == Trim() else kept)

    return Edit("the trim", apply)


def set_outcome(outcome: Outcome) -> Edit:
    """With "unknown", the marks' timing decides again, or else the recorded outcome."""

    def apply(marks: Marks) -> Annotations:
        marks.forced = outcome
        return marks.annotations()

    return Edit("the outcome", apply)


def set_discarded(discarded: bool) -> Edit:
    name = "the discard" if discarded else "restoring the take"
    return Edit(name, lambda marks: marks.saved.updated(discarded=discarded))
