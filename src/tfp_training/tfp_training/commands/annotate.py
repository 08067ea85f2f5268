"""Mark events frame by frame, so that timed success comes from stamps."""

from __future__ import annotations

import contextlib
import json
import sys
from collections.abc import Sequence
from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from tfp_core.bags import Bag, find_bags
from tfp_core.bags.annotations import annotations_path, write_annotations
from tfp_core.bags.marks import Marks
from tfp_core.config import TaskConfig, load_config
from tfp_core.errors import TfpError, printable
from tfp_training.annotation.marking import Frames
from tfp_training.annotation.screen import Screen, Terminal
from tfp_training.confidence import describe_rate


class Verdict(str, Enum):
    success = "success"
    failure = "failure"


def _saved(path: Path, config: TaskConfig | None) -> Marks:
    with Bag(path) as bag:
        return Marks.load(path, bag.take, config)


def _by_keyboard(bags: Sequence[Path], config: TaskConfig | None) -> None:
    terminal, passed_over = Terminal(), []
    with terminal.taken():
        for number, path in enumerate(bags, start=1):
            try:
                frames = Frames(path, config)
            except TfpError as error:
                passed_over.append(str(error))
                continue
            with contextlib.closing(frames):
                marks = Marks.load(path, frames.take, config)
                ending = terminal.run(Screen(frames, marks, f"{path.name} ({number}/{len(bags)})"))
            if ending == "quit":
                break
            if ending == "save":
                write_annotations(path, marks.annotations())
    if len(passed_over) == len(bags):
        raise TfpError("\n".join(passed_over))
    for text in passed_over:
        print(printable(f"Skipped {text}"), file=sys.stderr)


def _by_arguments(
    path: Path, config: TaskConfig | None, places: Sequence[str], verdict: Verdict | None
) -> None:
    marks = _saved(path, config)
    if places:
        with contextlib.closing(Frames(path, config)) as frames:
            marks.events = sorted(map(frames.parse_mark, places), key=lambda event: event.stamp_ns)
        if (marks.targets_s and marks.unfinished) or len(
            {event.stamp_ns for event in marks.events}
        ) < len(places):
            raise TfpError(
                f"{path}: give each hold two --mark, its start and its end, on different frames."
            )
    if verdict:
        marks.forced = verdict.value
    write_annotations(path, marks.annotations())


def _report(bags: Sequence[Path], config: TaskConfig | None, as_json: bool) -> None:
    takes, errors = {}, []
    for path in bags:
        try:
            takes[path] = _saved(path, config)
        except TfpError as error:
            errors.append(str(error))
    if not takes:
        raise TfpError("\n".join(errors))
    for text in errors:
        print(printable(f"Skipped {text}"), file=sys.stderr)
    kept = [marks for marks in takes.values() if not marks.saved.discarded]
    judged = [marks.outcome for marks in kept if marks.outcome != "unknown"]
    if as_json:
        rows = [
            {
                "path": str(path),
                "events": [event.model_dump() for event in marks.named],
                "holds_s": marks.holds_s,
                "outcome": marks.outcome,
                "discarded": marks.saved.discarded,
            }
            for path, marks in takes.items()
        ]
        print(
            json.dumps({"takes": rows, "judged": len(judged), "successes": judged.count("success")})
        )
        return
    for path, marks in takes.items():
        print(printable(f"{path}: {marks.describe()}{', discarded' * marks.saved.discarded}"))
    if len(judged) > 1:
        print(f"Success: {describe_rate(judged.count('success'), len(judged))}")


def command(
    paths: Annotated[list[Path], typer.Argument(help="Bags, or folders of bags.")],
    task: Annotated[
        str | None, typer.Option(help="Judge by this task or config file, not by the take's own.")
    ] = None,
    mark: Annotated[
        list[str] | None,
        typer.Option(
            help="[NAME=]FRAME or [NAME=]SECONDSs, for each event. Replaces earlier marks."
        ),
    ] = None,
    outcome: Annotated[
        Verdict | None, typer.Option(help="Your verdict, whatever the timing.")
    ] = None,
    clear: Annotated[
        bool, typer.Option("--clear", help="Remove the annotations, with any trim or discard.")
    ] = False,
    show: Annotated[bool, typer.Option("--show", help="Only print marks and outcomes.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Like --show, as one object.")] = False,
) -> None:
    """Mark the start and end of each hold, frame by frame. The recorded messages never change."""
    config, bags = load_config(task) if task else None, find_bags(paths)
    if mark and len(bags) > 1:
        raise TfpError(f"--mark is for one take, but these paths hold {len(bags)}. Name one.")
    if clear and (mark or outcome):
        raise TfpError("--clear removes annotations. Run it alone, then --mark or --outcome.")
    for path in bags:
        if clear:
            annotations_path(path).unlink(missing_ok=True)
        elif mark or outcome:
            _by_arguments(path, config, mark or (), outcome)
    if not (mark or outcome or clear or show or as_json):
        _by_keyboard(bags, config)
    _report(bags, config, as_json)
