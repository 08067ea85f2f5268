"""Turn a LeRobot data set into takes and a task config."""

from __future__ import annotations

import shlex
import sys
from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from tfp_core.errors import printable
from tfp_training.progress import progress


class Origin(str, Enum):
    real = "real"
    simulated = "simulated"


def command(
    dataset: Annotated[
        str, typer.Argument(help="A LeRobot data set: its folder, or OWNER/NAME on the Hub.")
    ],
    out: Annotated[Path, typer.Option(help="New folder for the takes and their config.")],
    name: Annotated[str | None, typer.Option(help="Task name, if not the folder's.")] = None,
    fps: Annotated[
        float | None, typer.Option(help="The true frame rate, where the data set's label is wrong.")
    ] = None,
    origin: Annotated[Origin | None, typer.Option(help="Where it was recorded.")] = None,
    state_key: Annotated[
        str | None, typer.Option(help="Feature of joint positions, or several with commas.")
    ] = None,
    action_key: Annotated[
        str | None, typer.Option(help="Feature of commanded positions of the same joints.")
    ] = None,
    lossless: Annotated[
        bool, typer.Option("--lossless", help="Store video frames as PNG, not JPEG.")
    ] = False,
    camera: Annotated[
        list[str] | None, typer.Option(help="Import only this camera. May be repeated.")
    ] = None,
    revision: Annotated[str | None, typer.Option(help="Branch, tag or commit on the Hub.")] = None,
) -> None:
    """Turn a LeRobot data set into takes and a task config."""
    # Here, so that --help works without the extra.
    from tfp_training.lerobot.hub import locate
    from tfp_training.lerobot.importing import ImportOptions, import_dataset
    from tfp_training.lerobot.source import Source

    folder, title = locate(str(dataset), revision)
    source = Source(folder)
    options = ImportOptions(
        name=name,
        fps=fps,
        origin=origin.value if origin else None,
        state_key=state_key,
        action_key=action_key,
        lossless=lossless,
        cameras=camera or (),
        dataset=title,
    )
    with progress("Importing", len(source)) as update:
        result = import_dataset(source, out, options, lambda done: update(done, ""))
    for kind, lines in (("Note", result.notes), ("Warning", result.warnings)):
        for line in lines:
            print(f"{kind}: {printable(line)}", file=sys.stderr)
    skipped = f", skipping {len(source) - result.takes}" if result.takes < len(source) else ""
    train = shlex.join(["tfp", "train", str(result.config), "--data", str(out), "--out", "run"])
    done = f"Imported {result.takes} takes ({result.frames} frames) into {out}{skipped}."
    print(printable(f"{done} To train:\n  {train}"))
