"""Many trials: running those that are not done yet, keeping each, and adding them up."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from statistics import fmean
from typing import Any, Literal

from tfp_core.bags.take import parse_stored
from tfp_core.config import Section, validate
from tfp_core.errors import TfpError
from tfp_core.runner import Runner
from tfp_training.confidence import wilson_interval
from tfp_training.libero.rollout import run_trial
from tfp_training.libero.suites import STEP_LIMITS, Task

LOG_FORMAT = 1


class Settings(Section):
    """What must be the same for trials to count together. It is a log's first line."""

    format: Literal[1] = 1
    checkpoint: str  # its identity
    seed: int
    resolution: int
    max_steps: int | None = None
    clock_scale: float = 1.0
    clear_memory: bool = False


class Trial(Section):
    """One rollout. It is each further line of a log."""

    suite: str
    task: str
    category: str
    trial: int
    success: bool
    steps: int


class TrialLog:
    """Finished trials. With a `path` they outlast the process, since a full run takes hours."""

    def __init__(self, settings: Settings, path: Path | None = None) -> None:
        self.settings, self._path = settings, path
        self._done: dict[tuple[str, str, int], Trial] = {}
        if path is not None and path.exists() and path.stat().st_size:
            self._read(path)
        elif path is not None:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(settings.model_dump_json() + "\n", encoding="utf-8")

    def _read(self, path: Path) -> None:
        first, *lines = path.read_bytes().split(b"\n")
        saved = validate(Settings, parse_stored(first, LOG_FORMAT, str(path)), path)
        if changed := [key for key, value in saved if value != getattr(self.settings, key)]:
            raise TfpError(
                f"{path}: holds trials with another {', '.join(changed)}. Give --log a new file."
            )
        for line in lines:
            try:
                data = json.loads(line)
            except ValueError:
                continue  # blank, or cut short by a kill; that trial runs again
            self._keep(validate(Trial, data, path))
        if not lines or lines[-1]:
            self._append("")

    def _keep(self, trial: Trial) -> None:
        self._done[trial.suite, trial.task, trial.trial] = trial

    def _append(self, line: str) -> None:
        if self._path is not None:
            with self._path.open("a", encoding="utf-8") as file:
                file.write(line + "\n")

    def find(self, task: Task, trial: int) -> Trial | None:
        return self._done.get((task.suite, task.name, trial))

    def add(self, trial: Trial) -> None:
        self._keep(trial)
        self._append(trial.model_dump_json())


def run_trials(task: Task, count: int, runner: Runner, log: TrialLog) -> Iterator[Trial]:
    """The task's first `count` trials, each from the benchmark's initial state of that number."""
    found = [log.find(task, number) for number in range(count)]
    yield from filter(None, found)
    if all(found):
        return
    settings, states = log.settings, task.initial_states()
    if count > len(states):
        raise TfpError(f"{task.name}: has only {len(states)} initial states. Lower --trials.")
    limit = settings.max_steps or STEP_LIMITS[task.suite]
    with closing(task.open(settings.resolution)) as environment:
        for number in (number for number, trial in enumerate(found) if trial is None):
            seed = settings.seed + number
            success, steps = run_trial(
                environment, runner, task.instruction, states[number], seed, limit
            )
            about = {"suite": task.suite, "task": task.name, "category": task.category}
            log.add(trial := Trial(**about, trial=number, success=success, steps=steps))
            yield trial


def _tally(trials: Sequence[Trial], *keys: str) -> list[dict[str, Any]]:
    groups = defaultdict(list)
    for trial in trials:
        groups[tuple(getattr(trial, key) for key in keys)].append(trial.success)
    return [
        {
            **dict(zip(keys, values, strict=True)),
            "trials": len(outcomes),
            "successes": sum(outcomes),
            "interval_95": wilson_interval(sum(outcomes), len(outcomes)),
        }
        for values, outcomes in groups.items()
    ]


def summarise(trials: Sequence[Trial]) -> dict[str, Any]:
    """As in the paper, the mean weights suites equally, or in LIBERO-plus the categories."""
    suites = _tally(trials, "suite")
    categories = _tally([trial for trial in trials if trial.category], "category")
    return {
        "mean_success": fmean(row["successes"] / row["trials"] for row in categories or suites),
        "results": suites,
        "categories": categories,
        "tasks": _tally(trials, "suite", "task"),
    }
