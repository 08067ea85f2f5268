"""Events and a verdict added after recording, in a file beside the recorded messages."""

from __future__ import annotations

import difflib
import functools
import logging
from pathlib import Path
from typing import Any, Literal

from tfp_core.atomic import replacing
from tfp_core.bags.take import Outcome, Stored, TakeEvent, parse_stored
from tfp_core.config import validate
from tfp_core.errors import TfpError, printable

ANNOTATIONS_FORMAT = 1

_log = logging.getLogger(__name__)


class Annotations(Stored):
    """The events are the starts and ends of the task's holds; see `holds.hold_spans`."""

    format: Literal[1] = 1
    events: tuple[TakeEvent, ...] = ()  # names may be empty
    outcome: Outcome = "unknown"  # any other replaces the take's own
    outcome_by: Literal["person", "timing"] = "person"  # new marks revise only the latter


def annotations_path(bag: Path) -> Path:
    """Inside a bag's folder, so that it moves with it; beside a bag that is one file."""
    name = "annotations.json"
    return bag / name if bag.is_dir() else bag.with_name(f"{bag.name}.{name}")


@functools.lru_cache(maxsize=4096)  # so that each is said once
def _warn_of_key(path: Path, key: str) -> None:
    known = ", ".join(Annotations.model_fields)
    _log.warning("%s", printable(f"{path}: the key '{key}' is ignored. The keys are {known}."))


def _check_keys(path: Path, data: dict[str, Any]) -> None:
    """A misspelt key would lose a verdict. Any other may be a remark, or from a later release."""
    known = list(Annotations.model_fields)
    for key in data:
        if key not in known:
            spelt = key.strip().lower()
            nearest = difflib.get_close_matches(spelt, known, n=1, cutoff=0.8)
            if nearest and (nearest[0] not in data or nearest[0] == spelt):
                raise TfpError(f"{path}: unknown key '{key}'. Did you mean '{nearest[0]}'?")
            _warn_of_key(path, key)


def read_annotations(bag: Path) -> Annotations | None:
    path = annotations_path(bag)
    if not path.is_file():
        return None
    data = parse_stored(path.read_bytes(), ANNOTATIONS_FORMAT, str(path))
    _check_keys(path, data)
    return validate(Annotations, data, path)


def write_annotations(bag: Path, annotations: Annotations) -> None:
    """Replace the bag's annotations in one step."""
    with replacing(annotations_path(bag)) as scratch:
        scratch.write_text(annotations.model_dump_json(indent=2) + "\n", encoding="utf-8")


def current_outcome(recorded: str, annotations: Annotations | None) -> str:
    return annotations.outcome if annotations and annotations.outcome != "unknown" else recorded


def set_outcome(bag: Path, outcome: Outcome) -> None:
    """Give a closed take another verdict, keeping its annotated events."""
    known = read_annotations(bag)
    write_annotations(bag, Annotations(events=known.events if known else (), outcome=outcome))
