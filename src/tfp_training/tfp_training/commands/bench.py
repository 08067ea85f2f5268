"""Measure the speed of inference, training and the live graph on this machine."""

import json
import logging
import tempfile
from importlib.metadata import entry_points
from pathlib import Path
from typing import Annotated

import typer

from tfp_core.allocator import reuse_large_buffers
from tfp_core.checkpoint import load_checkpoint
from tfp_core.config import TaskConfig
from tfp_sim.collection import record_take, scene_for
from tfp_training.data.loading import load_dataset
from tfp_training.options import AsJson, CheckpointName, Device

# ROS packages add measurements here: functions of (checkpoint, episode, device, threads).
ENTRY_POINT_GROUP = "tfp.benchmarks"
_TAKES = 3


def _scripted_takes(config: TaskConfig, folder: Path) -> Path:
    with scene_for(config) as scene:
        for seed in range(_TAKES):
            record_take(scene, config, folder, seed)
    return folder


def command(
    checkpoint: CheckpointName = "tea_steeping",
    data: Annotated[
        Path | None, typer.Option(help="Bags to measure on. Default: a few scripted takes.")
    ] = None,
    device: Device = "cpu",
    threads: Annotated[int, typer.Option(min=1, help="CPU threads, for every measurement.")] = 1,
    long: Annotated[
        bool, typer.Option("--long", help="Also run an episode of 100,000 queries (minutes).")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Measure the speed of inference, training and the live graph on this machine."""
    loaded = load_checkpoint(checkpoint)
    config = loaded.info.config

    import torch  # slow, so not before the arguments are known to be good

    from tfp_training.bench import query, training

    torch.set_num_threads(threads)
    reuse_large_buffers()
    extras = [point.load() for point in entry_points(group=ENTRY_POINT_GROUP)]
    if not extras:
        logging.getLogger(__name__).warning(
            "The live graph is not measured: that needs the ROS workspace."
        )
    figures: dict[str, float] = {}

    def note(measured: dict[str, float]) -> None:
        figures.update(measured)
        if not as_json:
            print("\n".join(f"{name:<32}{value:>12.4g}" for name, value in measured.items()))

    with tempfile.TemporaryDirectory(prefix="tfp-bench-") as scratch:
        episodes = load_dataset(data or _scripted_takes(config, Path(scratch)), config).episodes
        for measure in (query.measure_query, *[query.measure_long_episode] * long, *extras):
            note(measure(loaded, episodes[0], device, threads))
        note(training.measure_training(config, episodes, device))
        note(training.measure_cache(config, episodes[0], Path(scratch)))
    if as_json:
        print(json.dumps({"figures": figures}))
