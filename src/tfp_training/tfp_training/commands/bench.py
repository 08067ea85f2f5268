"""Measure the speed of inference, training and the live graph on this machine."""

import gc
import json
import logging
import tempfile
import traceback
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from importlib.metadata import entry_points
from pathlib import Path
from typing import Annotated, Any

import typer

from tfp_core.allocator import reuse_large_buffers
from tfp_core.checkpoint import load_checkpoint
from tfp_core.config import TaskConfig, load_config
from tfp_core.errors import TfpError, printable
from tfp_sim.collection import record_take, scene_for
from tfp_training.data.loading import load_dataset
from tfp_training.options import AsJson, CheckpointName

# ROS packages add measurements here: functions of (checkpoint, episode, device, threads).
ENTRY_POINT_GROUP = "tfp.benchmarks"
_TAKES = 3

_log = logging.getLogger(__name__)


def _scripted_takes(config: TaskConfig, folder: Path) -> Path:
    with scene_for(config) as scene:
        for seed in range(_TAKES):
            record_take(scene, config, folder, seed)
    return folder


def _about(device: str) -> dict[str, str]:
    import torch

    about = {"torch": str(torch.__version__), "device": device}
    if device.startswith("cuda"):
        about["gpus"] = f"{torch.cuda.device_count()} x {torch.cuda.get_device_name(device)}"
    return about


def _line(check: dict[str, Any]) -> str:
    value = "" if check["value"] is None else f"{check['value']:.2g}"
    note = check["note"].partition("\n")[0] or f"limit {check['limit']:g}"
    return printable(f"{check['name']:<32}{value:>12}  {check['status']} ({note})")


def command(
    checkpoint: CheckpointName = "tea_steeping",
    data: Annotated[
        Path | None, typer.Option(help="Bags to measure on. Default: a few scripted takes.")
    ] = None,
    device: Annotated[
        str | None,
        typer.Option(
            help="cuda or cpu. Also checks each GPU path there against the CPU's results."
        ),
    ] = None,
    threads: Annotated[int, typer.Option(min=1, help="CPU threads, for every measurement.")] = 1,
    long: Annotated[
        bool, typer.Option("--long", help="Also run an episode of 100,000 queries (minutes).")
    ] = False,
    as_json: AsJson = False,
    random_weights: Annotated[
        list[str] | None,
        typer.Option(
            help="Also time this config, such as pi05_tea_steeping, untrained. Repeatable."
        ),
    ] = None,
) -> None:
    """Measure the speed of inference, training and the live graph on this machine."""
    loaded = load_checkpoint(checkpoint)
    config = loaded.info.config
    for task in random_weights or ():
        load_config(task)

    import torch  # slow, so not before the arguments are known to be good

    from tfp_core.gpus import gpu_trouble
    from tfp_core.runtimes.pytorch import usable_device
    from tfp_training.bench import query, training
    from tfp_training.bench.checks import Check, DeviceChecks
    from tfp_training.bench.random_weights import measure_random_weights, without_downloads

    place = usable_device(device or "cpu")
    if place.type not in ("cpu", "cuda"):
        raise TfpError(f"Training runs on cpu or cuda, and so does this, not on '{device}'.")
    if place.type == "cuda":
        torch.cuda.set_device(place)
    elif device is None and (trouble := gpu_trouble()):
        _log.warning("%s", trouble)
    name = str(place)
    torch.set_num_threads(threads)
    reuse_large_buffers()
    extras = [point.load() for point in entry_points(group=ENTRY_POINT_GROUP)]
    if not extras:
        _log.warning("The live graph is not measured: that needs the ROS workspace.")
    figures: dict[str, float] = {}
    checks: list[dict[str, Any]] = []

    def show(text: str) -> None:
        if not as_json:
            print(text, flush=True)

    def note(measure: Callable[[], dict[str, float]], prefix: str = "") -> None:
        try:
            measured = {prefix + key: value for key, value in measure().items()}
        except Exception as error:
            if device is None:
                raise
            if not isinstance(error, TfpError):
                traceback.print_exc()
            # Whoever tries a GPU first should get all that can be told from one run.
            what = getattr(measure, "func", measure).__name__
            checks.append(asdict(Check(prefix + what, "failed", None, 0, str(error))))
            show(_line(checks[-1]))
            return
        figures.update(measured)
        show("\n".join(f"{key:<32}{value:>12.4g}" for key, value in measured.items()))

    with tempfile.TemporaryDirectory(prefix="tfp-bench-") as folder:
        scratch = Path(folder)
        takes = data or _scripted_takes(config, scratch / "takes")
        episodes = load_dataset(takes, config).episodes
        if device is not None:
            show(", ".join(f"{key} {value}" for key, value in _about(name).items()))
            for check in DeviceChecks(name, scratch).run(loaded, episodes[0]):
                checks.append(asdict(check))
                show(_line(checks[-1]))
        for measure in (query.measure_query, *[query.measure_long_episode] * long, *extras):
            note(partial(measure, loaded, episodes[0], name, threads))
        note(partial(training.measure_training, config, episodes, name))
        note(partial(training.measure_cache, config, episodes[0], scratch))
        for task in random_weights or ():
            gc.collect()  # the last model may fill the GPU
            measure = partial(measure_random_weights, without_downloads(task), name, threads)
            note(measure, f"{Path(task).stem}.")
    if as_json:
        print(json.dumps({"figures": figures, "checks": checks, **_about(name)}))
    if any(check["status"] == "failed" for check in checks):
        raise typer.Exit(1)
