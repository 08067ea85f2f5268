"""Mark events frame by frame, so that timed success comes from stamps."""

from __future__ import annotations

import contextlib
import json
import statistics
import sys
from collections import defaultdict
from collections.abc import Sequence
from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from tfp_core.bags import Bag, TakeInfo, find_bags
from tfp_core.bags.annotations import (
    Annotations,
    annotations_path,
    read_annotations,
    write_annotations,
)
from tfp_core.bags.asked import asked_holds, check_take_goal
from tfp_core.bags.holds import measure_holds
from tfp_core.bags.marks import Marks
from tfp_core.config import TaskConfig, load_config
from tfp_core.config.goals import Goal, parse_goal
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


def _goal_as_held(take: TakeInfo | None, saved: Annotations, config: TaskConfig | None) -> Goal:
    """The values that would have asked for the holds as they really lasted."""
    asked = asked_holds(take, config)
    if not any(isinstance(hold, str) for hold in asked):
        raise TfpError("No hold of its task is a goal. Give --task a config that names one.")
    held = measure_holds(take, saved, None, len(asked))
    if len(held.durations_s) != len(asked):
        raise TfpError("Its holds have not been measured. Mark the start and end of each first.")
    lengths_s = defaultdict(list)
    for hold, took_s in zip(asked, held.durations_s, strict=True):
        if isinstance(hold, str):
            lengths_s[hold].append(took_s)
    return {name: round(statistics.fmean(took_s), 3) for name, took_s in lengths_s.items()}


def _by_arguments(
    path: Path,
    config: TaskConfig | None,
    places: Sequence[str],
    verdict: Verdict | None,
    goal: Goal,
    as_held: bool,
) -> None:
    with Bag(path) as bag:
        take = bag.take
    marks = Marks.of(read_annotations(path) or Annotations(), take, config)
    if places:
        with contextlib.closing(Frames(path, config)) as frames:
            marks.events = sorted(map(frames.parse_mark, places), key=lambda event: event.stamp_ns)
        if (marks.targets_s and marks.unfinished) or len(
            {event.stamp_ns for event in marks.events}
        ) < len(places):
            raise TfpError(
                f"{path}: give each hold two --mark, its start and its end, on different frames."
            )
    if goal or as_held:
        saved = marks.annotations()
        try:
            goal = {**(_goal_as_held(take, saved, config) if as_held else {}), **goal}
            check_take_goal(goal, take, config, whole=False)
        except TfpError as error:
            raise TfpError(f"{path}: {error}") from None
        marks = Marks.of(saved.updated(goal={**saved.goal, **goal}), take, config)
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
                "goal": marks.goal,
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
    goals: Annotated[
        list[str] | None,
        typer.Option("--goal", help="Replace a goal's value, as in hold_s=7.5. Repeatable."),
    ] = None,
    as_held: Annotated[
        bool,
        typer.Option(
            "--as-held", help="Set each goal that is a hold to how long it really lasted."
        ),
    ] = False,
) -> None:
    """Mark the start and end of each hold, frame by frame. The recorded messages never change."""
    config, bags = load_config(task) if task else None, find_bags(paths)
    if mark and len(bags) > 1:
        raise TfpError(f"--mark is for one take, but these paths hold {len(bags)}. Name one.")
    goal = parse_goal(*goals or ())
    edits = bool(mark or outcome or goal or as_held)
    if clear and edits:
        raise TfpError("--clear removes annotations. Run it alone, then --mark or --outcome.")
    refusals = []
    for path in bags:
        if clear:
            annotations_path(path).unlink(missing_ok=True)
        elif edits:
            try:
                _by_arguments(path, config, mark or (), outcome, goal, as_held)
            except TfpError as error:
                refusals.append(str(error))
    if refusals:
        changed = [f"The other {len(bags) - len(refusals)} takes were annotated."]
        raise TfpError("\n".join(refusals + changed * (len(refusals) < len(bags))))
    if not (edits or clear or show or as_json):
        _by_keyboard(bags, config)
    _report(bags, config, as_json)
