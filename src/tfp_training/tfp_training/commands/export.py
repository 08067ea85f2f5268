"""Write takes as a LeRobot data set, keeping their true stamps."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer
import yaml

from tfp_core.bags import find_bags
from tfp_core.bags.quality import TakeReport, assess_take
from tfp_core.config import TaskConfig, load_config, validate
from tfp_core.errors import TfpError, printable
from tfp_training.inspection.draft import draft_config
from tfp_training.progress import progress


def _own_config(bags: Sequence[Path]) -> TaskConfig:
    """Drafted from the first good take, so that one with a dead camera costs the rest nothing."""
    chosen: TakeReport | None = None
    for path in bags:
        try:
            report = assess_take(path)
        except TfpError:
            continue  # the export lists it
        if chosen is None or len(report.streams) > len(chosen.streams):
            chosen = report
        if report.streams and not report.redo:
            break
    return validate(
        TaskConfig, yaml.safe_load(draft_config(chosen or assess_take(bags[0]))), bags[0]
    )


def command(
    paths: Annotated[list[Path], typer.Argument(help="Bags, or folders of bags.")],
    out: Annotated[Path, typer.Option(help="New folder for the data set (LeRobot v3).")],
    task: Annotated[
        str | None, typer.Option(help="Task or config file that picks the cameras and joints.")
    ] = None,
    fps: Annotated[
        int | None,
        typer.Option(min=1, max=1000, help="Resample to this even rate. Default: a row a frame."),
    ] = None,
    lossless: Annotated[
        bool, typer.Option("--lossless", help="Store PNG pictures, not H.264 video.")
    ] = False,
    include: Annotated[
        list[str] | None, typer.Option(help="Also export: failed, incomplete or rollouts.")
    ] = None,
) -> None:
    """Write takes as a LeRobot data set, keeping their true stamps."""
    # Here, so that --help works without the extra.
    from tfp_training.lerobot.exporting import ExportOptions, export_takes

    bags = find_bags(paths)
    config = load_config(task) if task else _own_config(bags)
    options = ExportOptions(fps, lossless, include or ())
    with progress("Exporting", len(bags)) as update:
        result = export_takes(bags, config, out, options, lambda done: update(done, ""))
    for note in result.notes:
        print(f"Note: {printable(note)}", file=sys.stderr)
    counts = f"{result.episodes} episodes, {result.frames} frames, {result.fps} fps"
    print(printable(f"Exported {counts}: {out}"))
