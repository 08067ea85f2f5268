"""Measure a checkpoint's success on LIBERO or LIBERO-plus."""

import json
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Console
from rich.table import Table

from tfp_core.checkpoint import load_checkpoint
from tfp_core.runner import Runner
from tfp_core.runtimes import make_runtime
from tfp_training.confidence import describe_rate
from tfp_training.libero.rollout import choose_resolution, require_libero_policy
from tfp_training.libero.suites import STEP_LIMITS, select_tasks
from tfp_training.libero.trials import Settings, Trial, TrialLog, run_trials, summarise
from tfp_training.progress import progress

_TRIALS_PER_TASK = 50


def _table(summary: dict[str, Any]) -> Table:
    table = Table("", "Success", box=None)
    for key, rows in (("suite", summary["results"]), ("category", summary["categories"])):
        for row in rows:
            table.add_row(row[key], describe_rate(row["successes"], row["trials"]))
    table.add_row("Mean", f"{summary['mean_success']:.1%}")
    return table


def command(
    checkpoint: Annotated[str, typer.Argument(help="A folder, or tfp://HOST:PORT.")],
    suite: Annotated[
        list[str] | None, typer.Option(help=f"Repeatable. Default: {', '.join(STEP_LIMITS)}.")
    ] = None,
    task: Annotated[
        list[int] | None, typer.Option(help="A task's index in each suite. Repeatable.")
    ] = None,
    category: Annotated[
        list[str] | None, typer.Option(help="A LIBERO-plus perturbation. Repeatable.")
    ] = None,
    trials: Annotated[
        int | None, typer.Option(min=1, help="Per task. Default: 50, and 1 in LIBERO-plus.")
    ] = None,
    seed: Annotated[
        int, typer.Option(min=0, max=2**31, help="Seeds the scenes and the solver.")
    ] = 0,
    resolution: Annotated[
        int | None,
        typer.Option(min=16, max=2048, help="Side of the renders. Default: the training takes'."),
    ] = None,
    max_steps: Annotated[
        int | None, typer.Option(min=1, help="In place of the suite's limit, for a quick look.")
    ] = None,
    clock_scale: Annotated[float, typer.Option(help="Multiply the memory's intervals.")] = 1.0,
    clear_memory: Annotated[
        bool, typer.Option("--clear-memory", help="Zero the memory before every query.")
    ] = False,
    log: Annotated[
        Path | None, typer.Option(help="Append each trial here, and skip those already in it.")
    ] = None,
    device: Annotated[str, typer.Option(help="cpu, or a GPU such as cuda.")] = "cpu",
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Measure a checkpoint's success on LIBERO, or on LIBERO-plus if that is what is installed."""
    loaded = load_checkpoint(checkpoint)
    require_libero_policy(loaded.info.config)
    done: list[Trial] = []
    with redirect_stdout(sys.stderr):  # LIBERO prints as it goes
        tasks = select_tasks(suite or (), task or (), category or ())
        runtime = make_runtime(loaded, device=device)
        runner = Runner(loaded, seed, clock_scale, clear_memory=clear_memory, runtime=runtime)
        settings = Settings(
            checkpoint=loaded.identity,
            seed=seed,
            resolution=choose_resolution(loaded.info, resolution),
            max_steps=max_steps,
            clock_scale=clock_scale,
            clear_memory=clear_memory,
        )
        kept = TrialLog(settings, log)
        count = trials or (1 if any(each.category for each in tasks) else _TRIALS_PER_TASK)
        with progress("Trial", count * len(tasks)) as update:
            for each in tasks:
                for trial in run_trials(each, count, runner, kept):
                    done.append(trial)
                    update(len(done), f"{each.suite}, {sum(t.success for t in done)} successes")
    summary = summarise(done)
    if as_json:
        about = {"checkpoint": str(loaded.path), "settings": settings.model_dump()}
        print(json.dumps({**about, **summary}))
    else:
        Console().print(_table(summary))
