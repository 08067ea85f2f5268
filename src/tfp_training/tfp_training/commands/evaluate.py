"""Measure a checkpoint's success in unseen simulated scenes."""

import itertools
import json
import sys
from collections import Counter
from contextlib import closing, redirect_stdout
from dataclasses import asdict
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer
from rich.console import Console
from rich.table import Table

from tfp_core.checkpoint import load_checkpoint
from tfp_core.config import EnvironmentConfig, TaskConfig, read_yaml, validate
from tfp_core.config.goals import Goal, parse_goal
from tfp_core.config.training import MAX_SEED
from tfp_core.errors import TfpError, printable
from tfp_core.paths import expand_home
from tfp_core.runner import Runner
from tfp_core.runtimes import make_runtime
from tfp_sim.scenes import Outcome
from tfp_sim.schedules import SCHEDULES, require_schedule
from tfp_sim.shifts import NO_SHIFT, SHIFTS, parse_shifts
from tfp_training.confidence import describe_rate, mean_interval, wilson_interval
from tfp_training.environments import open_environment, run_episodes
from tfp_training.evaluation import Moment, open_scene, run_trials, trial_goals
from tfp_training.hold_plot import check_plot, plot_holds
from tfp_training.options import (
    AsJson,
    CheckpointName,
    ClearMemory,
    ClockScale,
    Device,
    FixedDt,
    GoalTexts,
)
from tfp_training.progress import progress


def _result(schedule: str, shift: str, outcomes: list[Outcome]) -> dict[str, Any]:
    successes = sum(outcome.success for outcome in outcomes)
    return {
        "schedule": schedule,
        "shift": shift,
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


def _against_goals(result: dict[str, Any], config: TaskConfig, goals: list[Goal]) -> dict[str, Any]:
    """What each trial was asked for, and for each timed quantity the seconds that follow."""
    requested_s = zip(*map(config.holds_for, goals), strict=True)
    return {
        "goals": goals,
        "requested_s": dict(zip(result["quantities_s"], requested_s, strict=False)),
    }


def _times_s(result: dict[str, Any]) -> dict[str, list[float | None]]:
    """The timed quantities by their heading. Under goals, it is their errors that say something."""
    requested_s = result.get("requested_s", {})
    columns = {}
    for name, measured_s in result["quantities_s"].items():
        if name in requested_s:
            pairs = zip(measured_s, requested_s[name], strict=True)
            errors_s = [None if took_s is None else took_s - asked_s for took_s, asked_s in pairs]
            columns[f"{name.capitalize()} error, s"] = errors_s
        else:
            columns[f"{name.capitalize()}, s"] = measured_s
    return columns


def _spread(times_s: list[float | None]) -> str:
    measured = [time_s for time_s in times_s if time_s is not None]
    return f"{np.mean(measured):.2f} ± {np.std(measured):.2f}" if measured else "none"


def _table(results: list[dict[str, Any]]) -> Table:
    quantities = _times_s(results[0])
    shifted = any(result["shift"] != NO_SHIFT for result in results)
    conditions = ["shift", "schedule"] if shifted else ["schedule"]
    headings = (*map(str.capitalize, conditions), "Success", "95% interval", *quantities)
    table = Table(*headings, "Failures", box=None)
    for result in results:
        table.add_row(
            *(result[condition] for condition in conditions),
            f"{result['successes']}/{result['trials']}",
            "{:.0%} to {:.0%}".format(*result["interval_95"]),
            *map(_spread, _times_s(result).values()),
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


def _is_shift(word: str) -> bool:
    """Whether a loose word, even a mistyped one, is more like a shift than a schedule."""
    known = (*SCHEDULES, "all", NO_SHIFT, *SHIFTS)
    return get_close_matches(word.partition("+")[0], known, 1, 0)[0] not in SCHEDULES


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
    shift: Annotated[
        list[str] | None,
        typer.Option(
            help=f"Change the bench: {' '.join(SHIFTS)}, several at once as dim+noise, "
            f"{NO_SHIFT}, or all for each in turn. Repeatable."
        ),
    ] = None,
    goals: GoalTexts = None,
    plot: Annotated[
        Path | None, typer.Option(help="Draw measured against requested holds in this PNG file.")
    ] = None,
) -> None:
    """Measure a checkpoint's success in unseen scenes, of the simulator or of Gymnasium."""
    # An option takes one value, so the rest of `--schedule 10hz 5hz` arrives as arguments.
    # The same goes for `--shift dim noise`.
    rest = more_schedules or []
    more_shifts = [word for word in rest if shift and _is_shift(word)]
    given = [*(schedule or []), *(word for word in rest if word not in more_shifts)]
    names = list(dict.fromkeys(given)) or list(SCHEDULES)
    for name in names:
        require_schedule(name)
    shifts = parse_shifts([*(shift or [NO_SHIFT]), *more_shifts])
    moment = None if forget_at is None else Moment.parse(forget_at)
    if save is not None and (save := expand_home(save)).exists() and not save.is_dir():
        raise TfpError(f"{save}: is a file. Give --save a folder.")
    loaded = load_checkpoint(checkpoint)
    goal = parse_goal(*goals or ())
    loaded.info.check_goal(goal, whole=False)
    if plot is not None:
        plot = check_plot(plot, loaded.info.config)
    runtime = make_runtime(loaded, device=device)
    runner = Runner(loaded, seed, clock_scale, fixed_dt, clear_memory, runtime)

    settings = runner.config.environment
    if environment is not None:
        settings = validate(EnvironmentConfig, read_yaml(environment), environment)
    if settings is not None:
        if given or moment:
            raise TfpError(
                "--schedule and --forget-at are for the simulator's scenes. A Gymnasium "
                "environment is queried at the task's query period."
            )
        for flag, value in (("--save", save), ("--shift", shift)):
            if value is not None:
                raise TfpError(
                    f"{flag} is for the simulator's scenes, not a Gymnasium environment."
                )
        result = _score(runner, settings, modules or [], trials, seed)
        whole = {"checkpoint": str(loaded.path), "results": [result]}
        print(json.dumps(whole) if as_json else _describe_score(result))
        return

    results: list[dict[str, Any]] = []
    total = trials * len(names) * len(shifts)
    with (
        closing(open_scene(runner.config)) as scene,
        progress("Trial", total) as update,
    ):
        for change, name in itertools.product(shifts, names):
            scene.shift = change
            label = f"{change}, {name}" if change else name
            outcomes = []
            for outcome in run_trials(
                scene, runner, name, trials, seed, moment, False, save, str(loaded.path), goal
            ):
                outcomes.append(outcome)
                update(trials * len(results) + len(outcomes), label)
            results.append(_result(name, str(change), outcomes))
            if runner.config.goals:
                drawn = list(trial_goals(runner, trials, seed, goal).values())
                results[-1] |= _against_goals(results[-1], runner.config, drawn)
    if as_json:
        print(json.dumps({"checkpoint": str(loaded.path), "results": results}))
    else:
        Console().print(_table(results))
    if plot is not None:
        plot_holds(results, runner.config.hold_tolerance_s, plot)
    if save is not None:
        print(printable(f"Takes added to {save}: {total}."), file=sys.stderr)
