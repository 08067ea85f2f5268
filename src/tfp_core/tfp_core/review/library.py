"""The takes and trials under some paths, kept up to date for as long as a page looks at them."""

from __future__ import annotations

import re
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from tfp_core.bags.annotations import Annotations, try_annotations
from tfp_core.bags.quality import TakeReport, judge_annotated
from tfp_core.bags.survey import compare_takes
from tfp_core.config import TaskConfig
from tfp_core.errors import TfpError
from tfp_core.paths import expand_home
from tfp_core.review.discovery import (
    Found,
    annotation_stamp,
    find_takes,
    quick_description,
    take_id,
)
from tfp_core.review.edits import Edit
from tfp_core.review.entry import Entry
from tfp_core.review.history import History
from tfp_core.review.pictures import Pictures
from tfp_core.review.reader import Reader
from tfp_core.review.recording import Recording, Request, cached_recording, prune_cache

_WATCHED_S = 3.0  # after a page last looked
_SCAN_PERIOD_S = 1.0
_SCAN_SHARE = 0.05  # of a core, which a large folder may cost
_PUBLISH_PERIOD_S = 0.5
_SLOW_READ_S = 2.0  # after which a second reader opens the take that somebody waits for
_POLL_S = 0.1
_OPEN_TAKES = 3


@dataclass(frozen=True)
class Listing:
    """Never changes. The library replaces it whenever anything does."""

    entries: Mapping[str, Entry] = field(default_factory=dict)  # by id, in the order of the names
    problems: tuple[str, ...] = ()
    is_scanned: bool = False


def _copy(report: TakeReport) -> TakeReport:
    """One that notes can be added to."""
    return replace(
        report, problems=[*report.problems], reasons=[*report.reasons], advice=[*report.advice]
    )


def _natural(entry: Entry) -> list[int | str]:
    parts = re.split(r"(\d+)", entry.found.name)
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


class Library:
    """Shared by all of a server's tabs. `listing` and `watch` never wait, but the rest may.

    A path may be empty, or not exist yet. `busy` gives the take that is being recorded, and
    while there is one, only a take that a page shows is read. Without `busy`, such a take is known
    by its file, which is open and still grows.
    """

    def __init__(
        self,
        paths: Iterable[str | Path],
        config: TaskConfig | None = None,
        busy: Callable[[], Path | None] = lambda: None,
    ) -> None:
        self.paths = [expand_home(path).resolve() for path in paths]
        self.config = config
        self.listing = Listing()
        self.history = History()
        self._busy = busy
        self._entries: dict[str, Entry] = {}  # each judged on its own
        self._read_for: dict[str, Request] = {}  # what its recording or its error answers
        self._problems: tuple[str, ...] = ()
        self._reading: dict[str, float] = {}  # since when
        self._wanted: dict[str, float] = {}  # when a page last showed it
        self._pictures: dict[str, tuple[object, Pictures]] = {}
        self._watched_until_s = 0.0
        self._published_s = 0.0
        self._lock = threading.RLock()
        self._closed = threading.Event()
        self._readers = Reader(), Reader()
        self._threads = [
            threading.Thread(target=self._keep_scanning, daemon=True),
            *(
                threading.Thread(target=self._keep_reading, args=(r,), daemon=True)
                for r in self._readers
            ),
        ]
        for thread in self._threads:
            thread.start()

    def watch(self, shown: str = "") -> None:
        """Call this every second or so. The take with the id `shown` is read first."""
        now_s = time.monotonic()
        self._watched_until_s = now_s + _WATCHED_S
        if shown:
            self._wanted[shown] = now_s

    def edit(self, id_: str, edit: Edit) -> None:
        with self._lock:
            entry = self._editable(id_)
            self.history.save(entry.found.path, edit, entry.take, self.config)
            self._reread_annotations(entry)

    def undo(self, id_: str) -> None:
        with self._lock:
            entry = self._editable(id_)
            self.history.undo(entry.found.path)
            self._reread_annotations(entry)

    def bring_back(self, id_: str) -> str:
        """Move a take that the recorder set aside back among the others. Returns its new id."""
        with self._lock:
            path = self._editable(id_).found.path
            target = path.parent.parent / path.name
            if target.exists():
                raise TfpError(f"{target}: already exists. Rename one of the two takes.")
            path.rename(target)
            self._scan()
        return take_id(target)

    def picture(self, id_: str, camera: int, frame: int) -> bytes:
        """A JPEG. Raises `LookupError` if there is no such take, camera or frame."""
        entry = self.listing.entries[id_]
        if entry.recording is None:
            raise KeyError(id_)
        with self._lock:
            opened = self._pictures.pop(id_, None)
            if opened is None or opened[0] != entry.found.signature:
                pictures = Pictures(entry.found.path, entry.recording.cameras, self.config)
                opened = entry.found.signature, pictures
            self._pictures[id_] = opened
            if len(self._pictures) > _OPEN_TAKES:  # its files go once nobody reads them
                del self._pictures[next(iter(self._pictures))]
        return opened[1].jpeg(camera, frame)

    def close(self) -> None:
        self._closed.set()
        for reader in self._readers:
            reader.close()
        for thread in self._threads:
            thread.join()
        for _, pictures in list(self._pictures.values()):
            pictures.close()

    def _editable(self, id_: str) -> Entry:
        entry = self._entries.get(id_)
        if entry is None or not entry.has_bag:
            raise TfpError("The take has been moved or deleted.")
        if entry.found.is_recording:
            raise TfpError("The take is being recorded. Save it first.")
        if not (entry.recording or entry.error):
            raise TfpError("The take is still being read. Try again in a moment.")
        return entry

    def _request(self, entry: Entry) -> Request:
        found = entry.found
        return Request(found.path, found.signature or [], entry.annotations.trim, self.config)

    def _store(self, entry: Entry) -> None:
        report = None
        if entry.recording and self._read_for.get(entry.id) == self._request(entry):
            report = _copy(entry.recording.report)
            annotations = entry.annotations.updated(discarded=entry.is_discarded)
            judge_annotated(report, annotations, entry.refusal, entry.recording.motion, self.config)
        self._entries[entry.id] = replace(entry, report=report)

    def _update(self, found: Found) -> None:
        annotations, refusal = (
            try_annotations(found.path) if found.signature is not None else (Annotations(), "")
        )
        entry = Entry(found, annotations, refusal)
        old = self._entries.get(found.id)
        if old and old.found.signature == found.signature and not found.is_recording:
            entry = replace(
                entry, recording=old.recording, error=old.error, description=old.description
            )
        else:
            self._read_for.pop(found.id, None)
        self._store(entry)

    def _reread_annotations(self, entry: Entry) -> None:
        self._update(replace(entry.found, annotated=annotation_stamp(entry.found.path)))
        self._publish()

    def _publish(self) -> None:
        entries = [
            replace(entry, report=_copy(entry.report)) if entry.report else entry
            for entry in sorted(self._entries.values(), key=_natural)
        ]
        compare_takes([entry.report for entry in entries if entry.report], self.config)
        self.listing = Listing({entry.id: entry for entry in entries}, self._problems, True)
        self._published_s = time.monotonic()

    def _scan(self) -> list[Found]:
        """Returns what is new or has changed."""
        busy = self._busy()
        takes, problems = find_takes(self.paths, Path(busy).resolve() if busy else None)
        with self._lock:
            known = {id_: entry.found for id_, entry in self._entries.items()}
            changed = [found for found in takes if known.pop(found.id, None) != found]
            for found in changed:
                self._update(found)
            for id_ in known:
                del self._entries[id_]
            if changed or known or tuple(problems) != self._problems or not self.listing.is_scanned:
                self._problems = tuple(problems)
                self._publish()
        return changed

    def _describe(self, takes: Iterable[Found]) -> None:
        """So that trials show their verdicts without waiting for their checks."""
        described = [(found, take) for found in takes if (take := quick_description(found))]
        with self._lock:
            for found, take in described:
                if (
                    entry := self._entries.get(found.id)
                ) and entry.found.signature == found.signature:
                    self._entries[found.id] = replace(entry, description=take)
            if described:
                self._publish()

    def _keep_scanning(self) -> None:
        prune_cache()
        pause_s = 0.0
        while not self._closed.wait(pause_s):
            pause_s = _POLL_S
            if time.monotonic() < self._watched_until_s:
                began_s = time.thread_time()
                changed = self._scan()
                pause_s = max(_SCAN_PERIOD_S, (time.thread_time() - began_s) / _SCAN_SHARE)
                self._describe(changed)

    def _claim(self, is_second: bool) -> Entry | None:
        """The take to read next, if this reader has any."""
        now_s = time.monotonic()
        with self._lock:
            is_held_up = any(now_s - since_s > _SLOW_READ_S for since_s in self._reading.values())
            if now_s >= self._watched_until_s or (is_second and not is_held_up):
                return None
            waiting = [
                e for e in self._entries.values() if e.is_checking and e.id not in self._reading
            ]
            if is_second or self._busy():  # a robot that is recording needs the processor more
                waiting = [e for e in waiting if now_s - self._wanted.get(e.id, 0) < _WATCHED_S]
            entry = max(waiting, key=lambda entry: self._wanted.get(entry.id, 0), default=None)
            if entry:
                self._reading[entry.id] = now_s
            return entry

    def _deliver(self, id_: str, request: Request, result: Recording | str) -> None:
        with self._lock:
            del self._reading[id_]
            entry = self._entries.get(id_)
            if entry and entry.found.signature == request.signature:
                self._read_for[id_] = request
                if isinstance(result, str):
                    self._store(replace(entry, recording=None, error=result))
                else:
                    self._store(replace(entry, recording=result, error=""))
            is_due = time.monotonic() - self._published_s > _PUBLISH_PERIOD_S
            is_last = not any(entry.is_checking for entry in self._entries.values())
            if is_due or is_last or id_ in self._wanted:
                self._publish()

    def _keep_reading(self, reader: Reader) -> None:
        while not self._closed.is_set():
            if (entry := self._claim(is_second=reader is self._readers[1])) is None:
                self._closed.wait(_POLL_S)
                continue
            request = self._request(entry)
            self._deliver(entry.id, request, cached_recording(request) or reader.read(request))
