"""Turn LIBERO's demonstrations into takes."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from tfp_training.libero.conventions import CONFIG
from tfp_training.libero.demonstrations import find_demonstrations
from tfp_training.progress import progress


def command(
    paths: Annotated[
        list[Path], typer.Argument(help="HDF5 files or folders of them, or a LeRobot copy.")
    ],
    out: Annotated[Path, typer.Option(help="New folder for the takes.")],
) -> None:
    """Turn LIBERO's demonstrations into takes, stamped at the simulator's 20 Hz."""
    # Here, so that --help works without the extras.
    from tfp_training.libero.importing import import_demonstrations

    collections = find_demonstrations(paths)
    total = sum(map(len, collections))
    with progress("Importing", total) as update:
        import_demonstrations(collections, out, lambda done: update(done, ""))
    print(f"Imported {total} takes into {out}. To train:")
    print(" ", shlex.join(["tfp", "train", CONFIG, "--data", str(out), "--out", "runs/libero"]))
