"""Report what bags hold, how good each take is, and which to redo."""

from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.progress import track

from tfp_core.atomic import replacing
from tfp_core.bags import find_bags
from tfp_core.bags.survey import survey_bags
from tfp_core.config import load_config
from tfp_core.errors import TfpError, printable
from tfp_training.inspection.display import print_bag, print_survey
from tfp_training.inspection.draft import REAL_TAKES, draft_config

_PIPE_COLUMNS = 200  # so that a pipe gets whole topic names


def command(
    paths: Annotated[list[Path], typer.Argument(help="Bags, or folders of bags.")],
    task: Annotated[
        str | None,
        typer.Option(help="Judge by this task or config file, not by what each take says."),
    ] = None,
    each: Annotated[bool, typer.Option("--each", help="Show every bag's topics.")] = False,
    draft: Annotated[
        Path | None,
        typer.Option("--draft-config", help="Write a task config for the first good bag here."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Report what bags hold, how good each take is, and which to redo."""
    if draft is not None and draft.exists():
        raise TfpError(f"{draft}: already exists and is never overwritten. Choose another name.")
    config, bags, errors = (
        load_config(task) if task else None,
        find_bags(paths),
        Console(stderr=True),
    )
    reading = track(bags, "Reading", console=errors, transient=True, disable=not errors.is_terminal)
    survey = survey_bags(reading, config)
    if draft is not None:
        best = min(survey.reports, key=lambda r: (not r.streams, r.redo))
        text = draft_config(best, REAL_TAKES)
        with replacing(draft) as scratch:
            scratch.write_text(text, "utf-8")
    if as_json:
        print(json.dumps(survey.as_json()))
    else:
        console = Console(highlight=False, width=None if sys.stdout.isatty() else _PIPE_COLUMNS)
        for report in survey.reports if each or len(bags) == 1 else ():
            print_bag(console, report)
            if len(bags) > 1:
                console.print()
        if len(bags) > 1:
            print_survey(console, survey)
    if draft is not None:
        advice = "Read the comments at its top, then pass it to `tfp train`."
        print(printable(f"Wrote {draft}. {advice}"), file=sys.stderr)
