"""Write scripted demonstrations from the simulator as bags."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from tfp_core.config import load_config
from tfp_core.errors import TfpError
from tfp_sim.collection import FIRST_EVALUATION_SEED, record_take, scene_for, unused_seeds
from tfp_sim.rendering import parse_image_size
from tfp_sim.script import CAREFUL, SLOPPY
from tfp_training.progress import progress

_log = logging.getLogger(__name__)


def command(
    task: Annotated[str, typer.Argument(help="A shipped task's name, or a config file.")],
    out: Annotated[Path, typer.Option(help="Folder to add the takes to.")],
    episodes: Annotated[int, typer.Option(min=1, help="How many takes to add.")] = 50,
    seed: Annotated[
        int,
        typer.Option(
            min=0, max=2**62, help="First scene seed. Seeds already in --out are skipped."
        ),
    ] = 0,
    sloppy: Annotated[
        bool, typer.Option("--sloppy", help="Hesitate, tremble and mistime, on an arm that lags.")
    ] = False,
    image_size: Annotated[str, typer.Option(help="Width and height of the frames.")] = "160x120",
) -> None:
    """Write scripted demonstrations from the simulator as bags, faster than real time."""
    config = load_config(task)
    out = out.expanduser()
    if out.exists() and not out.is_dir():
        raise TfpError(f"{out}: is a file. Give --out a folder.")
    with (
        scene_for(config, parse_image_size(image_size)) as scene,
        progress("Take", episodes) as update,
    ):
        seeds = unused_seeds(out, config.name, seed, episodes)
        if skipped := seeds[-1] + 1 - seed - episodes:
            _log.warning("Skipping %d seeds that already have a take in %s.", skipped, out)
        if seeds[-1] >= FIRST_EVALUATION_SEED:
            _log.warning(
                "`tfp evaluate` takes its unseen scenes from seed %d up. Do not train on these.",
                FIRST_EVALUATION_SEED,
            )
        successes = 0
        for done, scene_seed in enumerate(seeds, start=1):
            path, outcome = record_take(
                scene, config, out, scene_seed, SLOPPY if sloppy else CAREFUL
            )
            successes += outcome.success
            update(done, "")
            if not outcome.success:
                _log.warning("%s is marked as failed: %s.", path, outcome.reason or "unfinished")
    print(
        f"Takes added to {out}: {episodes} ({successes} successful), "
        f"seeds {seeds[0]} to {seeds[-1]}."
    )
