"""The review as a part of a page: a list of takes, and the one that is chosen."""

from __future__ import annotations

import asyncio
import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from nicegui import ui
from nicegui.events import GenericEventArguments, KeyEventArguments

from tfp_core.errors import TfpError
from tfp_core.review import edits, side, timeline, wording
from tfp_core.review.edits import Edit
from tfp_core.review.entry import Entry
from tfp_core.review.library import Library, Listing
from tfp_core.review.routes import review_router, source
from tfp_core.review.wording import plain
from tfp_core.web import look

__all__ = ["review_page", "review_panel", "review_router"]

_STYLE = Path(__file__).with_name("review.css").read_text(encoding="utf-8")


class _TakeList(ui.element, component="take_list.js"):
    pass


class _Player(ui.element, component="player.js"):
    pass


def _set_props(element: ui.element, **props: Any) -> None:
    if any(element.props.get(name) != value for name, value in props.items()):
        element.props.update(props)
        element.update()


def _shown(entry: Entry | None) -> object:
    """All of an entry that is drawn, so that no button is replaced under a finger for nothing."""
    if entry is None:
        return None
    found = entry.found
    report = entry.report and (entry.report.problems, entry.report.reasons, entry.report.holds)
    state = (
        found.id,
        found.is_recording,
        found.trial,
        entry.recording is None,
        entry.take,
        entry.error,
    )
    return state, entry.annotations, entry.refusal, report


class _Panel:
    """One tab's view of the library."""

    def __init__(self, library: Library, editable: Callable[[], bool], alone: bool) -> None:
        self._library = library
        self._editable = editable
        self._alone = alone
        self._selected = ""
        self._listing: Listing | None = None
        self._drawn: object = None
        self._saving = asyncio.Lock()  # keeps quick edits in their order
        self._failure = look.box("review-failure tfp-row tfp-notice tone-bad").props("role=alert")
        with look.box("review-frame"), look.box("review"):
            self._notices = look.box("review-wide tfp-stack")
            self._list = _TakeList().on("look", self._look).on("choose", self._choose)
            with look.box("review-body") as self._body:
                self._title = look.box("review-wide tfp-row")
                self._player = _Player().on("edit", self._edit_at)
                self._instead = look.box("tfp-card")
                self._side = look.box("review-side")
        self._failure.visible = False
        _set_props(self._player, source="", shortcuts=alone)
        if alone:
            ui.keyboard(self._press, repeating=False, ignore=[])
        self._refresh()

    def _look(self, event: GenericEventArguments) -> None:
        entries = self._library.listing.entries
        if entries and self._selected not in entries:
            remembered = str(event.args)
            first_or_newest = list(entries)[0 if self._alone else -1]
            self._selected = remembered if remembered in entries else first_or_newest
        self._library.watch(self._selected)
        self._refresh()

    def _choose(self, event: GenericEventArguments) -> None:
        if str(event.args) in self._library.listing.entries:
            self._selected = event.args
            self._look(event)

    async def _press(self, event: KeyEventArguments) -> None:
        is_undo = event.key.name == "z" and (event.modifiers.ctrl or event.modifiers.meta)
        entry = self._library.listing.entries.get(self._selected)
        if is_undo and event.action.keydown and entry:
            await self._undo(entry)

    async def _edit_at(self, event: GenericEventArguments) -> None:
        entry = self._library.listing.entries.get(event.args["id"])
        if not (entry and entry.recording and math.isfinite(event.args["seconds"])):
            return
        stamp_ns = entry.recording.stamp_at(event.args["seconds"])
        first_ns, last_ns = entry.recording.stamps_ns[[0, -1]].tolist()
        choices = {
            "mark": edits.add_mark(stamp_ns),
            "start": edits.trim(start_ns=None if stamp_ns == first_ns else stamp_ns),
            "end": edits.trim(end_ns=None if stamp_ns == last_ns else stamp_ns),
        }
        if (event.args["action"], stamp_ns) in (("start", last_ns), ("end", first_ns)):
            self._report("That trim would leave one frame. Move to another frame first.")
        else:
            await self._save(entry, choices[event.args["action"]])

    async def _save(self, entry: Entry, edit: Edit) -> None:
        await self._attempt(entry, edit.name, partial(self._library.edit, entry.id, edit))

    async def _undo(self, entry: Entry) -> None:
        await self._attempt(entry, "the undo", partial(self._library.undo, entry.id))

    async def _bring_back(self, entry: Entry) -> None:
        def move() -> None:
            self._selected = self._library.bring_back(entry.id)

        await self._attempt(entry, "the take's return", move)

    async def _attempt(self, entry: Entry, name: str, write: Callable[[], None]) -> None:
        if not self._editable():
            return
        async with self._saving:
            try:
                await asyncio.to_thread(write)
            except (TfpError, OSError) as error:
                retry = partial(self._attempt, entry, name, write)
                self._report(
                    f"Not saved: {name}, in {entry.found.name}. Earlier edits are safe.\n{error}",
                    retry if isinstance(error, OSError) else None,
                )
            else:
                self._failure.visible = False
        self._refresh()

    def _report(self, failure: str, retry: Callable[[], Any] | None = None) -> None:
        self._failure.clear()
        with self._failure:
            ui.label(plain(failure)).classes("tfp-grow")
            if retry:
                look.button("Try again", retry, kind="primary")
            look.button("Dismiss", partial(self._failure.set_visibility, False), kind="quiet")
        self._failure.visible = True

    def _refresh(self) -> None:
        listing = self._library.listing
        entry = listing.entries.get(self._selected)
        if listing is not self._listing:
            entries = listing.entries.values()
            rows = [wording.row(each) for each in entries]
            _set_props(self._list, rows=rows, summary=wording.summary(entries))
            self._draw_notices(listing)
            self._listing = listing
        _set_props(self._list, selected=self._selected)
        self._body.visible = entry is not None
        last_edit = self._library.history.last(entry.found.path) if entry else ""
        drawn = _shown(entry), self._editable(), last_edit
        if entry and drawn != self._drawn:
            self._draw(entry, last_edit)
        self._drawn = drawn

    def _draw_notices(self, listing: Listing) -> None:
        self._notices.clear()
        self._notices.visible = bool(listing.problems or not listing.entries)
        where = plain(", ".join(map(str, self._library.paths)))
        with self._notices:
            for problem in listing.problems:
                look.notice(plain(problem), "warn")
            if not listing.is_scanned:
                look.placeholder("Looking for takes", where, waiting=True)
            elif not listing.entries:
                advice = (
                    "Record some with “tfp run record” or “tfp collect”, or give another folder."
                    if self._alone
                    else "Record a take, or run a trial."
                )
                look.placeholder(
                    "No takes yet", f"{advice} Those in {where} appear here by themselves."
                )

    def _draw(self, entry: Entry, last_edit: str) -> None:
        is_read = bool(entry.recording or entry.error)
        may_edit = self._editable() and is_read and not entry.refusal
        config = self._library.config
        for part in (self._title, self._instead, self._side):
            part.clear()
        with self._title:
            self._draw_title(entry, last_edit, may_edit)
        self._player.visible = entry.is_playable
        self._instead.visible = not entry.is_playable
        if entry.recording and entry.is_playable:
            overlay = timeline.overlay(entry, entry.recording, config)
            _set_props(
                self._player, id_=entry.id, source=source(entry), overlay=overlay, editable=may_edit
            )
        else:
            _set_props(self._player, source="")
            with self._instead:
                _draw_instead(entry)
        if is_read or not entry.has_bag:
            with self._side:
                save = partial(self._save, entry) if may_edit else None
                side.Side(entry, config, save, self._seek).draw()

    def _seek(self, seconds: float) -> None:
        self._player.run_method("seekFrame", seconds)

    def _draw_title(self, entry: Entry, last_edit: str, may_edit: bool) -> None:
        word, tone, _ = wording.verdict(entry)
        ui.label(plain(entry.found.name)).classes("tfp-title tfp-ellipsis").style("max-width: 50%")
        look.badge(word, tone)
        remark = "" if self._editable() else "This tab only watches. Take control to edit."
        if entry.refusal:
            remark = "Mend or delete its annotations file to edit it."
        ui.label(remark).classes("tfp-grow tfp-muted tfp-small")
        if not entry.has_bag:
            return
        undo = look.button(f"Undo {last_edit}".strip(), partial(self._undo, entry), icon="undo")
        undo.set_enabled(may_edit and bool(last_edit))
        if entry.found.is_set_aside:
            action = partial(self._bring_back, entry)
        else:
            action = partial(self._save, entry, edits.set_discarded(not entry.is_discarded))
        if entry.is_discarded:
            button = look.button("Restore take", action, icon="restore_from_trash", kind="primary")
        else:
            button = look.button("Discard", action, icon="delete_outline")
        button.set_enabled(may_edit)


def _draw_instead(entry: Entry) -> None:
    """Why there is nothing to play."""
    if entry.found.is_recording:
        look.placeholder("Being recorded", "It opens here once it is saved.", waiting=True)
    elif not entry.has_bag:
        advice = "It was not recorded, or its take was moved. Run trials with record:=true."
        look.placeholder("This trial has no recording", advice)
    elif entry.error:
        advice = f"{wording.sentence(entry.error)} If it cannot be mended, discard it."
        look.placeholder("This take cannot be read", advice, tone="bad")
    elif entry.recording is None:
        advice = "A long take needs a while the first time. You can look at others meanwhile."
        look.placeholder("Reading the take", advice, waiting=True)
    else:
        advice = "It has no stamped pictures or joint states. Choose another bag."
        look.placeholder("Nothing to play", advice)
        side.topics(entry)


def review_panel(library: Library, editable: Callable[[], bool] = lambda: True) -> None:
    """Draw the review inside a page that has `look.apply()`, and whose server has the router.

    It leaves all keys but the arrows, Home and End to that page, which may drive an arm with them.
    """
    ui.add_head_html(f"<style>{_STYLE}</style>")
    _Panel(library, editable, alone=False)


def review_page(library: Library) -> None:
    """Draw a page that is only the review."""
    look.apply()
    ui.add_head_html(f"<style>{_STYLE}</style>")
    with look.header("Review", plain(", ".join(map(str, library.paths)))):
        ui.label("Edits are saved at once, and never change a bag").classes("tfp-muted tfp-small")
    with look.box("tfp-main"):
        _Panel(library, lambda: True, alone=True)
