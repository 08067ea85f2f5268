"""Judge a checkpoint offline, by running it over bags."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from tfp_core.bags import find_bags
from tfp_core.checkpoint import load_checkpoint
from tfp_core.config import load_config
from tfp_core.errors import TfpError, printable, suggest
from tfp_core.paths import expand_home
from tfp_core.runner import Runner
from tfp_core.runtimes import make_runtime
from tfp_sim.schedules import SCHEDULES
from tfp_training import options
from tfp_training.data.loading import INCLUDABLE, load_dataset
from tfp_training.progress import progress
from tfp_training.replay.playback import Cadence
from tfp_training.replay.report import check_report_path, write_report
from tfp_training.replay.summary import summarise
from tfp_training.replay.tables import print_tables
from tfp_training.replay.take import replay_rollout, replay_take, require_same_inputs


def command(
    checkpoint: options.CheckpointName,
    paths: Annotated[list[Path], typer.Argument(help="Bags, or folders of them.")],
    report: Annotated[Path | None, typer.Option(help="Also write this HTML page.")] = None,
    seed: Annotated[int, typer.Option(min=0, help="Seeds the solver and --schedule.")] = 0,
    schedule: Annotated[
        str | None, typer.Option(help="Query at 10hz, 5hz, jitter or dropout. Default: as live.")
    ] = None,
    clock_scale: options.ClockScale = 1.0,
    fixed_dt: options.FixedDt = None,
    clear_memory: options.ClearMemory = False,
    recorded_stamps: Annotated[
        bool,
        typer.Option(
            "--recorded-stamps", help="Repeat a rollout's own queries, and compare Δ and memory."
        ),
    ] = False,
    task: Annotated[
        str | None, typer.Option(help="Read the bags by this config, if their topics differ.")
    ] = None,
    device: options.Device = "cpu",
    as_json: options.AsJson = False,
    held_out: Annotated[
        bool,
        typer.Option("--held-out", help="Judge only takes that are fit to train on, and were not."),
    ] = False,
    include: Annotated[
        list[str] | None,
        typer.Option(help=f"With --held-out, also judge: {', '.join(INCLUDABLE)}. Repeatable."),
    ] = None,
) -> None:
    """Judge a checkpoint offline: its action error and its timing on recorded takes."""
    if schedule is not None and schedule not in SCHEDULES:
        raise TfpError(f"There is no schedule '{schedule}'. {suggest(schedule, SCHEDULES)}")
    if schedule and recorded_stamps:
        raise TfpError("--schedule and --recorded-stamps both choose the frames. Give only one.")
    if include and not held_out:
        raise TfpError("--include is for --held-out. Without that, every take is replayed.")
    if report:
        report = expand_home(report)
        check_report_path(report)
    loaded = load_checkpoint(checkpoint)
    trained = loaded.info.config
    config = load_config(task) if task else trained
    require_same_inputs(config, trained)
    runtime = make_runtime(loaded, device=device)
    runner = Runner(loaded, seed, clock_scale, fixed_dt, clear_memory, runtime)
    bags = find_bags(paths)
    # A take that training refused was not trained on, but says nothing of how well the policy does.
    kinds = (include or ()) if held_out else INCLUDABLE
    config = config.model_copy(update={"goals": loaded.info.goal_ranges})  # others are skipped
    with progress("Reading", len(bags)) as update:
        dataset = load_dataset(bags, config, kinds, lambda done, _: update(done, ""), vet=held_out)

    passed_over = set(loaded.info.trained_on if held_out else ())
    episodes = [episode for episode in dataset.episodes if episode.fingerprint not in passed_over]
    if not episodes:
        raise TfpError(
            f"{loaded.path}: was trained on all {len(dataset.episodes)} of these takes. Give "
            "others, or train with --hold-out."
        )

    cadence = Cadence(config.observation.query_period_s, schedule, seed)
    takes = []
    with progress("Take", len(episodes)) as update:
        for episode in episodes:
            if recorded_stamps:
                takes.append(replay_rollout(runner, episode, config))
            else:
                takes.append(replay_take(runner, episode, cadence))
            update(len(takes), "")

    result = {
        "checkpoint": str(loaded.path),
        "settings": {
            "seed": seed,
            "schedule": schedule,
            "clock_scale": clock_scale,
            "fixed_dt_s": fixed_dt,
            "clear_memory": clear_memory,
            "recorded_stamps": recorded_stamps,
            "held_out": held_out,
        },
        **summarise(takes, trained),
        "skipped": [{"path": str(path), "reason": reason} for path, reason in dataset.skipped],
    }
    if as_json:
        print(json.dumps(result))
    else:
        print_tables(result)
    if report:  # last, so that a full disk does not cost the figures too
        write_report(report, result, takes)
        print(printable(f"Report: {report}"), file=sys.stderr)
