"""Saving edits, and taking them back."""

from __future__ import annotations

from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from tfp_core.atomic import replacing
from tfp_core.bags import TakeInfo
from tfp_core.bags.annotations import annotations_path, write_annotations
from tfp_core.bags.marks import Marks
from tfp_core.config import TaskConfig
from tfp_core.errors import TfpError, WriteError
from tfp_core.review.edits import Edit


class _Step(NamedTuple):
    name: str
    before: bytes | None  # the annotations' file
    after: bytes | None


def _contents(bag: Path) -> bytes | None:
    path = annotations_path(bag)
    return path.read_bytes() if path.is_file() else None


class History:
    """Each take's edits since the review began. A failed write changes nothing, here or on disk."""

    def __init__(self) -> None:
        self._steps: dict[Path, list[_Step]] = defaultdict(list)

    def last(self, bag: Path) -> str:
        """The name of the edit that `undo` would take back, or nothing."""
        return next((step.name for step in self._steps.get(bag, [])[-1:]), "")

    def save(self, bag: Path, edit: Edit, take: TakeInfo | None, config: TaskConfig | None) -> None:
        if not bag.exists():
            raise TfpError(f"{bag}: has been moved or deleted.")
        before = _contents(bag)
        marks = Marks.load(bag, take, config)
        if (annotations := edit.apply(marks)) != marks.saved:
            write_annotations(bag, annotations)
            self._steps[bag].append(_Step(edit.name, before, _contents(bag)))

    def undo(self, bag: Path) -> None:
        if not (steps := self._steps[bag]):
            return
        path = annotations_path(bag)
        if _contents(bag) != steps[-1].after:
            steps.clear()
            raise TfpError(f"{path}: another program has changed it, which undoing would lose.")
        if (before := steps[-1].before) is not None:
            with replacing(path) as scratch:
                scratch.write_bytes(before)
        else:
            try:
                path.unlink()
            except OSError as error:
                raise WriteError(path, error) from error
        steps.pop()
