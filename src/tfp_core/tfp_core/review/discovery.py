"""What a folder holds at this moment, found without reading any bag's messages."""

from __future__ import annotations

import contextlib
import hashlib
import os
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tfp_core.bags import Bag, TakeInfo, mcap_file
from tfp_core.bags.annotations import annotations_path
from tfp_core.bags.layout import METADATA, SET_ASIDE, bags_under, file_signature
from tfp_core.bags.take import Stored, parse_stored
from tfp_core.config import validate
from tfp_core.errors import TfpError

_TRIALS = "trials_*.json"
_TRIALS_FORMAT = 1
_OUR_WRITER = b"tfp "  # as the header of an MCAP file names it
_HEADER_BYTES = 64
_QUIET_S = 10.0  # an open file that has not grown for this long was left by a dead recorder


class Verdict(Stored):
    success: bool
    reason: str = ""
    seed: int | None = None
    takeovers: int = 0
    completed: bool | None = None


class Trial(Stored):
    """One trial as the manager lists it, in a file beside the trials' bags."""

    checkpoint: str
    verdict: Verdict
    bag: str | None = None


class _Trials(Stored):
    trials: tuple[Trial, ...]


@dataclass(frozen=True)
class Found:
    """A bag, or with no `signature`, a trial of which there is none."""

    id: str
    name: str
    path: Path
    signature: list[list[Any]] | None = None
    annotated: tuple[int, ...] = ()  # changes with its annotations
    is_recording: bool = False
    is_set_aside: bool = False  # by the recorder
    trial: Trial | None = None


def take_id(path: Path) -> str:
    return hashlib.sha256(os.fsencode(path)).hexdigest()[:16]


def annotation_stamp(bag: Path) -> tuple[int, ...]:
    try:
        about = annotations_path(bag).stat()
    except OSError:
        return ()
    return about.st_ino, about.st_size, about.st_mtime_ns, about.st_ctime_ns


def _is_open(file: Path) -> bool:
    if file.suffix != ".mcap":
        return file.name.endswith(("-wal", ".active")) and file.stat().st_size > 0
    with file.open("rb") as stream:
        stream.seek(max(file.stat().st_size - len(mcap_file.MAGIC), len(mcap_file.MAGIC)))
        return stream.read() != mcap_file.MAGIC


def _is_growing(bag: Path, signature: list[list[Any]]) -> bool:
    folder = bag if bag.is_dir() else bag.parent
    return any(
        abs(time.time() - modified_ns / 1e9) < _QUIET_S and _is_open(folder / name)
        for name, _, modified_ns, _ in signature
    )


def _look_at(bag: Path, name: str, busy: Path | None) -> Found:
    signature: list[list[Any]] = []
    is_recording = bag == busy
    with contextlib.suppress(OSError):  # reading it will say why
        signature = file_signature(bag)
        is_recording = is_recording or _is_growing(bag, signature)
    is_set_aside = bag.parent.name == SET_ASIDE
    return Found(
        take_id(bag), name, bag, signature, annotation_stamp(bag), is_recording, is_set_aside
    )


def quick_description(found: Found) -> TakeInfo | None:
    """What a take says of itself, if that needs only its index, as in a closed take of ours."""
    files = [found.path / name for name, *_ in found.signature or () if name != METADATA]
    with contextlib.suppress(TfpError, OSError):
        if len(files) == 1 and files[0].suffix == ".mcap" and not _is_open(files[0]):
            with files[0].open("rb") as stream:
                is_ours = _OUR_WRITER in stream.read(_HEADER_BYTES)
            if is_ours:
                with Bag(found.path) as bag:
                    return bag.take
    return None


def _read_trials(path: Path) -> Sequence[Trial]:
    if not (text := path.read_bytes()):  # claimed a moment ago
        return ()
    return validate(_Trials, parse_stored(text, _TRIALS_FORMAT, str(path)), path).trials


def _add_trials(found: dict[Path, Found], file: Path, name: str, with_missing: bool) -> None:
    for number, trial in enumerate(_read_trials(file), start=1):
        # By name, because the folder may have been moved since.
        bag = file.parent / Path(trial.bag).name if trial.bag else None
        places = (bag, bag.parent / SET_ASIDE / bag.name) if bag else ()
        if place := next((place for place in places if place in found), None):
            found[place] = replace(found[place], trial=trial)
        elif with_missing:
            place = file / str(number)
            found[place] = Found(take_id(place), f"{name}, trial {number}", file, trial=trial)


def _describe(error: TfpError | OSError) -> str:
    if isinstance(error, TfpError):
        return str(error)
    return f"{error.filename}: {error.strerror}. Check the folder and its permissions."


def find_takes(roots: Iterable[Path], busy: Path | None) -> tuple[list[Found], list[str]]:
    """The takes and trials at or under absolute paths, and what could not be read."""
    found: dict[Path, Found] = {}
    problems = []
    roots = [root.parent if root.match(_TRIALS) else root for root in roots]
    for root in roots:
        try:
            bags = bags_under(root) if root.exists() else []
            is_folder = root.is_dir() and bags != [root]
            folders = dict.fromkeys([*[root] * is_folder, *(bag.parent for bag in bags)])
            for aside in (folder / SET_ASIDE for folder in folders if is_folder):
                bags += bags_under(aside) if aside.is_dir() else []
        except OSError as error:
            problems.append(_describe(error))
            continue
        base = root if is_folder else next(iter(folders), root)
        base = base.parent if len(roots) > 1 else base
        for bag in bags:
            parts = [part for part in bag.relative_to(base).parts if part != SET_ASIDE]
            found.setdefault(bag, _look_at(bag, "/".join(parts), busy))
        for file in (file for folder in folders for file in sorted(folder.glob(_TRIALS))):
            try:
                _add_trials(found, file, str(file.relative_to(base).with_suffix("")), is_folder)
            except (TfpError, OSError) as error:
                problems.append(_describe(error))
    return list(found.values()), problems
