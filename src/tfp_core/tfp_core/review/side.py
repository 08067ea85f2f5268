"""The cards beside the player: a take's checks, outcome, events and origin."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from nicegui import ui

from tfp_core.bags.annotations import DISCARDED
from tfp_core.bags.marks import Marks
from tfp_core.bags.take import Outcome
from tfp_core.config import TaskConfig
from tfp_core.review import edits, timeline, wording
from tfp_core.review.edits import Edit
from tfp_core.review.entry import Entry
from tfp_core.review.wording import plain
from tfp_core.web import look

_OUTCOMES: dict[Outcome, str] = {"success": "Success", "failure": "Failure", "unknown": "Automatic"}
_HOLD_SOURCES = {
    "annotations": "by your marks",
    "simulator": "as the simulator measured",
    "markers": "by the operator's markers",
    "stillness": "estimated from its motion",
}
_MOST_LISTED = 100


def _sentence(text: str, classes: str = "") -> None:
    ui.label(wording.sentence(text)).classes(classes)


class Side:
    """Draws one entry. `save` makes an edit, and is None where none may be made."""

    def __init__(
        self,
        entry: Entry,
        config: TaskConfig | None,
        save: Callable[[Edit], Any] | None,
        seek: Callable[[float], Any],
    ) -> None:
        self._entry = entry
        self._config = config
        self._marks = Marks.of(entry.annotations, entry.take, config)
        self._save = save
        self._seek = seek

    def draw(self) -> None:
        self._outcome()
        self._checks()
        if self._entry.is_playable:
            self._events()
        with look.card("About"), look.box("review-facts"):
            for name, value in wording.facts(self._entry):
                ui.label(name).classes("tfp-muted")
                ui.label(value)

    def _on_click(self, button: ui.element, edit: Edit) -> None:
        if self._save is None:
            button.props("disabled" if button.tag == "button" else "disable")
        else:
            button.on("click", partial(self._save, edit), args=[])

    def _outcome(self) -> None:
        entry = self._entry
        with look.card("Outcome"):
            outcome = "not judged yet" if entry.outcome == "unknown" else entry.outcome
            if entry.takeovers:
                outcome += f", with {wording.count(entry.takeovers, 'take-over')}"
            cause = wording.cause(entry)
            _sentence(f"{outcome} ({cause})" if cause and "take-over" not in cause else outcome)
            if not entry.has_bag:
                return
            with look.box("review-choice"):
                for value, name in _OUTCOMES.items():
                    with ui.element("button") as button:
                        ui.label(name)
                    button.props["aria-pressed"] = str(value == self._marks.forced).lower()
                    self._on_click(button, edits.set_outcome(value))

    def _checks(self) -> None:
        report = self._entry.report
        if not (report or self._entry.is_checking):
            return
        with look.card("Checks"):
            if report is None:
                ui.label("Checking…").classes("tfp-muted")
                return
            if held := wording.holds(self._entry):
                _sentence(f"{held}, {_HOLD_SOURCES[report.holds.source]}")
            if targets := self._marks.wanted:
                _sentence(
                    f"the task asks for {targets} ± {self._marks.tolerance_s:g} s", "tfp-muted"
                )
            problems = [text for text in report.problems if text != DISCARDED]
            for text in sorted(problems, key=lambda text: text not in report.reasons):
                look.notice(wording.sentence(text), "bad" if text in report.reasons else "warn")
            if report.verdict == "readable":
                _sentence("it can be read, but training needs a camera and joints", "tfp-muted")
            elif not problems:
                _sentence("no problem was found", "tfp-muted")

    def _item(self, seconds: float, text: str, kind: str, action: str, edit: Edit) -> None:
        with look.box(f"review-item {kind}"):
            with ui.element("button").classes("tfp-grow") as place:
                ui.label(f"{seconds:.2f} s").classes("review-time")
                ui.label(text).classes("tfp-ellipsis")
            place.on("click", partial(self._seek, seconds), args=[])
            button = look.button(action, kind="quiet")
            button.props["aria-label"] = f"{action} {text}"
            self._on_click(button, edit)

    def _events(self) -> None:
        events = timeline.events(self._entry, self._config)
        trim = self._entry.annotations.trim
        start_s, end_s = timeline.kept_s(self._entry) or (0, 0)
        with look.card("Events"):
            if trim and trim.start_ns is not None:
                self._item(start_s, "start of the trim", "", "Remove", edits.trim(start_ns=None))
            for seconds, label, kind, stored in events[:_MOST_LISTED]:
                if kind == "mark":
                    edit = edits.remove_mark(stored.stamp_ns)
                else:
                    edit = edits.set_removed(stored, kind == "recorded")
                self._item(seconds, label, kind, "Restore" if kind == "removed" else "Remove", edit)
            if len(events) > _MOST_LISTED:
                _sentence(f"the timeline has {len(events) - _MOST_LISTED} more", "tfp-muted")
            if trim and trim.end_ns is not None:
                self._item(end_s, "end of the trim", "", "Remove", edits.trim(end_ns=None))
            if self._marks.unfinished:
                look.notice("Now mark where this hold ends.")
            elif not self._marks.events:
                _sentence("to time a hold, mark the frames where it starts and ends", "tfp-muted")


def topics(entry: Entry) -> None:
    """What a bag holds, for one that has nothing to play."""
    found = entry.recording.report.topics if entry.recording else {}
    if found:
        with look.box("review-facts review-topics tfp-small"):
            for name, info in sorted(found.items())[:_MOST_LISTED]:
                ui.label(plain(name))
                ui.label(plain(info.type)).classes("tfp-muted")
                ui.label(wording.count(info.count, "message")).classes("tfp-muted")
