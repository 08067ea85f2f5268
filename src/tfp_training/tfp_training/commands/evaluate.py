"""Measure a checkpoint's success in unseen simulated scenes."""

import json
import sys
from collections import Counter
from contextlib import closing, redirect_stdout
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer
from rich.console import Console
from rich.table import Table

from tfp_core.checkpoint import load_checkpoint
from tfp_core.config import EnvironmentConfig, read_yaml, validate
from tfp_core.config.training import MAX_SEED
from tfp_core.errors import TfpError, printable
from tfp_core.paths import expand_home
from tfp_core.runner import Runner
from tfp_core.runtimes import make_runtime
from tfp_sim.scenes import Outcome
from tfp_sim.schedules import SCHEDULES, require_schedule
from tfp_training.confidence import describe_rate, mean_interval, wilson_interval
from tfp_training.environments import open_environment, run_episodes
from tfp_training.evaluation import Moment, open_scene, run_trials
from tfp_training.options import AsJson, CheckpointName, ClearMemory, ClockScale, Device, FixedDt
from tfp_training.progress import progress


def _result(schedule: str, outcomes: list[Outcome]) -> dict[str, Any]:
    successes = sum(outcome.success for outcome in outcomes)
    return {
        "schedule": schedule,
        "trials": len(outcomes),
        "successes": successes,
        "interval_95": wilson_interval(successes, len(outcomes)),
        "event_times_s": [next(iter(o.quantities.values()), None) for o in outcomes],
        "quantities_s": {
            name: [outcome.quantities[name] for outcome in outcomes]
            for name in outcomes[0].quantities
        },
        "failures": Counter(outcome.reason for outcome in outcomes if not outcome.success),
    }


def _spread(times_s: list[float | None]) -> str:
    measured = [time_s for time_s in times_s if time_s is not None]
    return f"{np.mean(measured):.2f} ± {np.std(measured):.2f}" if measured else "none"


def _table(results: list[dict[str, Any]]) -> Table:
    quantities = (f"{name.capitalize()}, s" for name in results[0]["quantities_s"])
    table = Table("Schedule", "Success", "95% interval", *quantities, "Failures", box=None)
    for result in results:
        table.add_row(
            result["schedule"],
            f"{result['successes']}/{result['trials']}",
            "{:.0%} to {:.0%}".format(*result["interval_95"]),
            *map(_spread, result["quantities_s"].values()),
            "\n".join(f"{n} x {reason}" for reason, n in result["failures"].most_common(3)),
        )
    return table


def _score(
    runner: Runner, settings: EnvironmentConfig, modules: list[str], trials: int, seed: int
) -> dict[str, Any]:
    rollouts = []
    # Some environments greet on the standard output, where the JSON goes.
    with (
        redirect_stdout(sys.stderr),
        closing(open_environment(settings, runner.config, modules)) as environment,
        progress("Trial", trials) as update,
    ):
        for rollout in run_episodes(environment, settings, runner, trials, seed):
            rollouts.append(rollout)
            update(len(rollouts), f"score {np.mean([each.score for each in rollouts]):.3f}")
    scores = [rollout.score for rollout in rollouts]
    judged = any(rollout.success is not None for rollout in rollouts)
    successes = sum(bool(rollout.success) for rollout in rollouts)
    return {
        "environment": settings.id,
        "trials": trials,
        "score": float(np.mean(scores)),
        "score_interval_95": mean_interval(scores),
        "successes": successes if judged else None,
        "interval_95": wilson_interval(successes, trials) if judged else None,
        "episodes": [asdict(rollout) for rollout in rollouts],
    }


def _describe_score(result: dict[str, Any]) -> str:
    score = f"{result['score']:.3f}"
    interval = result["score_interval_95"]
    if interval is not None:
        score += " (95% interval {:.3f} to {:.3f})".format(*interval)
    success = "not reported by the environment"
    if result["successes"] is not None:
        success = describe_rate(result["successes"], result["trials"])
    return f"{result['environment']}\nScore:   {score}\nSuccess: {success}"


def command(
    checkpoint: CheckpointName,
    more_schedules: Annotated[list[str] | None, typer.Argument(hidden=True, metavar="")] = None,
    schedule: Annotated[
        list[str] | None, typer.Option(help="Any of: 10hz 5hz jitter dropout. Default: all four.")
    ] = None,
    trials: Annotated[int, typer.Option(min=1, help="Scenes per schedule.")] = 50,
    seed: Annotated[
        int, typer.Option(min=0, max=MAX_SEED, help="The first scene, and the solver's seed.")
    ] = 0,
    clock_scale: ClockScale = 1.0,
    fixed_dt: FixedDt = None,
    clear_memory: ClearMemory = False,
    device: Device = "cpu",
    as_json: AsJson = False,
    forget_at: Annotated[
        str | None, typer.Option(help="Zero the memory once, after an event: pressed+1.5.")
    ] = None,
    environment: Annotated[
        Path | None,
        typer.Option(help="A YAML file with the keys of `environment`, in place of the task's."),
    ] = None,
    modules: Annotated[
        list[str] | None,
        typer.Option("--import", help="A module that registers the environment. Repeatable."),
    ] = None,
    save: Annotated[
        Path | None, typer.Option(help="Add each trial to this folder as a take, for review.")
    ] = None,
) -> None:
    """Measure a checkpoint's success in unseen scenes, of the simulator or of Gymnasium."""
    # An option takes one value, so the rest of `--schedule 10hz 5hz` arrives as arguments.
    names = list(dict.fromkeys([*(schedule or []), *(more_schedules or [])])) or list(SCHEDULES)
    for name in names:
        require_schedule(name)
    moment = None if forget_at is None else Moment.parse(forget_at)
    if save is not None and (save := expand_home(save)).exists() and not save.is_dir():
        raise TfpError(f"{save}: is a file. Give --save a folder.")
    loaded = load_checkpoint(checkpoint)
    runtime = make_runtime(loaded, device=device)
    runner = Runner(loaded, seed, clock_scale, fixed_dt, clear_memory, runtime)

    settings = runner.config.environment
    if environment is not None:
        settings = validate(EnvironmentConfig, read_yaml(environment), environment)
    if settings is not None:
        if schedule or more_schedules or moment:
            raise TfpError(
                "--schedule and --forget-at are for the simulator's scenes. A Gymnasium "
                "environment is queried at the task's query period."
            )
        if save is not None:
            raise TfpError("--save is for the simulator's scenes, not a Gymnasium environment.")
        result = _score(runner, settings, modules or [], trials, seed)
        whole = {"checkpoint": str(loaded.path), "results": [result]}
        print(json.dumps(whole) if as_json else _describe_score(result))
        return

    results: list[dict[str, Any]] = []
    with (
        closing(open_scene(runner.config)) as scene,
        progress("Trial", trials * len(names)) as update,
    ):
        for name in names:
            outcomes = []
            for outcome in run_trials(
                scene, runner, name, trials, seed, moment, save=save, checkpoint=str(loaded.path)
            ):
                outcomes.append(outcome)
                update(trials * len(results) + len(outcomes), name)
            results.append(_result(name, outcomes))
    if as_json:
        print(json.dumps({"checkpoint": str(loaded.path), "results": results}))
    else:
        Console().print(_table(results))
    if save is not None:
        print(printable(f"Takes added to {save}: {trials * len(names)}."), file=sys.stderr)
