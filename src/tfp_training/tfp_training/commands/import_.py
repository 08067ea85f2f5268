"""Turn a LeRobot data set into takes and a task config."""

from __future__ import annotations

import shlex
import sys
from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from tfp_training.progress import progress


class Origin(str, Enum):
    real = "real"
    simulated = "simulated"


def command(
    dataset: Annotated[Path, typer.Argument(help="Folder of a LeRobot data set, v2.1 or v3.")],
    out: Annotated[Path, typer.Option(help="New folder for the takes and their config.")],
    name: Annotated[str | None, typer.Option(help="Task name, if not the folder's.")] = None,
    fps: Annotated[
        float | None, typer.Option(help="The true frame rate, where the data set's label is wrong.")
    ] = None,
    origin: Annotated[Origin | None, typer.Option(help="Where it was recorded.")] = None,
    state_key: Annotated[str | None, typer.Option(help="Feature of joint positions.")] = None,
    action_key: Annotated[
        str | None, typer.Option(help="Feature of commanded positions of the same joints.")
    ] = None,
    lossless: Annotated[
        bool, typer.Option("--lossless", help="Store video frames as PNG, not JPEG.")
    ] = False,
) -> None:
    """Turn a LeRobot data set into takes and a task config."""
    # Here, so that --help works without the extra.
    from tfp_training.lerobot.importing import ImportOptions, import_dataset
    from tfp_training.lerobot.source import Source

    source = Source(dataset)
    options = ImportOptions(
        name, fps, origin.value if origin else None, state_key, action_key, lossless
    )
    with progress("Importing", len(source)) as update:
        result = import_dataset(source, out, options, lambda done: update(done, ""))
    for note in result.notes:
        print(f"Note: {note}", file=sys.stderr)
    print(f"Imported {result.takes} takes ({result.frames} frames) into {out}. To train:")
    print(" ", shlex.join(["tfp", "train", str(result.config), "--data", str(out), "--out", "run"]))
