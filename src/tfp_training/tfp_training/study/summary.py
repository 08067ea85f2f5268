"""From raw trials to rates: by schedule, by task and overall."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from tfp_training.confidence import wilson_interval
from tfp_training.study.records import Record, Trial


@dataclass(frozen=True)
class Rate:
    """A success rate for each training seed, and the trials behind them all."""

    by_seed: tuple[float, ...]
    successes: int
    trials: int

    @property
    def mean(self) -> float:
        return float(np.mean(self.by_seed))

    @property
    def spread(self) -> float | None:
        """The sample standard deviation over seeds."""
        return float(np.std(self.by_seed, ddof=1)) if len(self.by_seed) > 1 else None

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's, over all seeds' trials. It knows nothing of how seeds differ."""
        return wilson_interval(self.successes, self.trials)


class Summary:
    """Schedules count equally within a task, and tasks equally within a seed."""

    def __init__(self, records: Iterable[Record]) -> None:
        self._records = sorted(records, key=lambda record: record.seed)

    def records(self, task: str, method: str, intervention: str = "") -> list[Record]:
        wanted = (task, method, intervention)
        return [r for r in self._records if (r.task, r.method, r.intervention) == wanted]

    def trials(
        self, task: str, method: str, schedule: str | None = None, intervention: str = ""
    ) -> dict[int, list[Trial]]:
        """By training seed. With no `schedule`, those of every one."""
        found = {
            record.seed: [t for t in record.trials if schedule in (None, t.schedule)]
            for record in self.records(task, method, intervention)
        }
        return {seed: trials for seed, trials in found.items() if trials}

    def rate(
        self, tasks: Sequence[str], method: str, schedule: str | None = None, intervention: str = ""
    ) -> Rate | None:
        """Over the seeds that have a result in every one of `tasks`."""
        by_task = [self.trials(task, method, schedule, intervention) for task in tasks]
        seeds = [seed for seed in by_task[0] if all(seed in trials for trials in by_task)]
        if not seeds:
            return None
        won = [[[t.success for t in trials[seed]] for trials in by_task] for seed in seeds]
        flat = [success for seed in won for task in seed for success in task]
        by_seed = (np.mean([np.mean(task) for task in seed]) for seed in won)
        return Rate(tuple(map(float, by_seed)), sum(flat), len(flat))


def event_times_s(trials: Iterable[Trial]) -> list[float]:
    """The task's first timed quantity, of the trials that got far enough to measure it."""
    times = (next(iter(trial.quantities_s.values()), None) for trial in trials)
    return [time_s for time_s in times if time_s is not None]
