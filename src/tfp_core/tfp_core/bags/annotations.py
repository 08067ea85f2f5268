"""What was decided about a take after recording, in a file beside the recorded messages."""

from __future__ import annotations

import contextlib
import difflib
import functools
import json
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, model_validator

from tfp_core.atomic import replacing
from tfp_core.bags.take import Outcome, Stored, TakeEvent, TakeInfo, parse_stored
from tfp_core.config import validate
from tfp_core.errors import TfpError, printable

ANNOTATIONS_FORMAT = 2
MARKER = "marker"
DISCARDED = "it was discarded in review"

# A release that ignored these would train on what was cut, so a file that uses them has format 2.
_FORMAT_2_KEYS = ("trim", "removed_events", "discarded", "goal")

_log = logging.getLogger(__name__)


class Trim(Stored):
    """The part of a take that is kept, ends included, on the clock of the messages' stamps."""

    start_ns: int | None = Field(None, ge=0, lt=2**63)  # None keeps the take's own
    end_ns: int | None = Field(None, ge=0, lt=2**63)

    @model_validator(mode="after")
    def _check_order(self) -> Trim:
        if self.start_ns is not None and self.end_ns is not None and self.end_ns <= self.start_ns:
            raise ValueError("end_ns must come after start_ns")
        return self

    def keeps(self, stamp_ns: int) -> bool:
        return (self.start_ns or 0) <= stamp_ns and (self.end_ns is None or stamp_ns <= self.end_ns)


class Annotations(Stored):
    """The events are the starts and ends of the task's holds; see `holds.hold_spans`."""

    format: Literal[1, 2] = 1
    events: tuple[TakeEvent, ...] = ()  # names may be empty
    outcome: Outcome = "unknown"  # any other replaces the take's own
    outcome_by: Literal["person", "timing"] = "person"  # new marks revise only the latter
    trim: Trim | None = None
    removed_events: tuple[TakeEvent, ...] = ()  # of those that were recorded
    discarded: bool = False
    goal: dict[str, float] = {}  # noqa: RUF012 (values that replace the take's own)

    def updated(self, **changes: Any) -> Annotations:
        return Annotations(**{**dict(self), **changes})


def annotations_path(bag: Path) -> Path:
    """Inside a bag's folder, so that it moves with it; beside a bag that is one file."""
    name = "annotations.json"
    return bag / name if bag.is_dir() else bag.with_name(f"{bag.name}.{name}")


def _known_keys(data: dict[str, Any]) -> list[str]:
    later = () if data.get("format") == 2 else _FORMAT_2_KEYS
    return [key for key in Annotations.model_fields if key not in later]


@functools.lru_cache(maxsize=4096)  # so that each is said once
def _warn_of_key(path: Path, key: str, known: str) -> None:
    advice = 'It needs "format": 2.' if key in _FORMAT_2_KEYS else f"The keys are {known}."
    _log.warning("%s", printable(f"{path}: the key '{key}' is ignored. {advice}"))


def _check_keys(path: Path, data: dict[str, Any], known: Sequence[str]) -> None:
    """A misspelt key would lose a verdict. Any other may be a remark, or from a later release."""
    for key in data:
        if key not in known:
            spelt = key.strip().lower()
            nearest = difflib.get_close_matches(spelt, known, n=1, cutoff=0.8)
            if nearest and (nearest[0] not in data or nearest[0] == spelt):
                raise TfpError(f"{path}: unknown key '{key}'. Did you mean '{nearest[0]}'?")
            _warn_of_key(path, key, ", ".join(known))


def _stored(path: Path) -> dict[str, Any]:
    return parse_stored(path.read_bytes(), ANNOTATIONS_FORMAT, str(path))


def read_annotations(bag: Path) -> Annotations | None:
    path = annotations_path(bag)
    if not path.is_file():
        return None
    data = _stored(path)
    known = _known_keys(data)
    _check_keys(path, data, known)
    return validate(Annotations, {key: data[key] for key in known if key in data}, path)


def try_annotations(bag: Path) -> tuple[Annotations, str]:
    """The annotations, which are empty if there are none, and why they cannot be read, if so."""
    try:
        return read_annotations(bag) or Annotations(), ""
    except TfpError as error:
        return Annotations(), str(error)
    except OSError as error:
        return Annotations(), f"{annotations_path(bag)}: cannot be read: {error.strerror}."


def read_trim(bag: Path) -> Trim | None:
    annotations = read_annotations(bag)
    return annotations.trim if annotations else None


def _remarks(bag: Path) -> dict[str, Any]:
    """The keys that somebody added to a valid file."""
    with contextlib.suppress(TfpError, OSError):
        if read_annotations(bag):
            data = _stored(annotations_path(bag))
            return {key: value for key, value in data.items() if key not in _known_keys(data)}
    return {}


def write_annotations(bag: Path, annotations: Annotations) -> None:
    """Replace the bag's annotations in one step, in the oldest format that can hold them."""
    data = annotations.model_dump(mode="json")
    data["format"] = 2 if any(data[key] for key in _FORMAT_2_KEYS) else 1
    data = {key: data[key] for key in _known_keys(data) if key != "goal" or data[key]}
    for key, value in _remarks(bag).items():
        data[f"remark on {key}" if key.strip().lower() in data else key] = value
    with replacing(annotations_path(bag)) as scratch:
        scratch.write_text(json.dumps(data, indent=2) + "\n", encoding="utf-8")


def current_outcome(recorded: str, annotations: Annotations | None) -> str:
    return annotations.outcome if annotations and annotations.outcome != "unknown" else recorded


def set_outcome(bag: Path, outcome: Outcome) -> None:
    """Give a closed take another verdict, keeping its other annotations."""
    known = read_annotations(bag) or Annotations()
    write_annotations(bag, known.updated(outcome=outcome, outcome_by="person"))


def edited_take(take: TakeInfo, annotations: Annotations | None) -> TakeInfo:
    """The take with its annotated outcome and goal, less the events removed or trimmed off."""
    if annotations is None:
        return take
    trim = annotations.trim or Trim()
    kept = tuple(
        event
        for event in take.events
        if event not in annotations.removed_events and trim.keeps(event.stamp_ns)
    )
    changes: dict[str, Any] = {"events": kept}
    if any(event.name != MARKER and event not in kept for event in take.events):
        changes["quantities_s"] = {}  # a simulator measured them between its events
    changes["outcome"] = current_outcome(take.outcome, annotations)
    return take.model_copy(update=changes).with_goal(annotations.goal)
