"""Verdicts, kept on disk after every trial, and their summary."""

from __future__ import annotations

import json
import tempfile
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from tfp_core.atomic import replacing
from tfp_core.errors import TfpError
from tfp_ros.trial_status import Score
from tfp_training.confidence import describe_rate, wilson_interval

TRIALS_FORMAT = 1


@dataclass(frozen=True)
class Verdict:
    """The simulator's or the operator's judgement of one trial."""

    success: bool
    reason: str = ""
    quantities_s: dict[str, float | None] = field(default_factory=dict)
    seed: int | None = None
    real_time_factor: float | None = None
    takeovers: int = 0
    completed: bool | None = None  # with take-overs, whether the task got done all the same

    def with_takeovers(self, count: int) -> Verdict:
        """A trial in which an operator took over is never the policy's success."""
        if not count:
            return self
        helped = f"{count} take-over{'s' * (count > 1)}"
        reason = (
            f"completed with {helped}"
            if self.success
            else f"{self.reason or 'not completed'}, despite {helped}"
        )
        return replace(self, success=False, reason=reason, takeovers=count, completed=self.success)

    def __str__(self) -> str:
        word = "success" if self.success else f"failure: {self.reason}".removesuffix(": ")
        if self.completed:
            word = self.reason
        times = ", ".join(
            f"{name}: none" if value is None else f"{name}: {value:.2f} s"
            for name, value in self.quantities_s.items()
        )
        line = f"{times} ({word})" if times else word
        return line[0].upper() + line[1:]


@dataclass(frozen=True)
class Trial:
    checkpoint: str
    episode_id: str
    ended: str  # the policy's reason
    verdict: Verdict
    bag: str | None
    goal: dict[str, float] = field(default_factory=dict)


def checkpoint_for(trial: int, checkpoints: int) -> tuple[int, int]:
    """Which checkpoint runs a trial, and in which round. The order is ABBA, which cancels drift."""
    round_, place = divmod(trial, checkpoints)
    return (checkpoints - 1 - place if round_ % 2 else place), round_


class Results:
    """The trials of one run, in a numbered file that no other run has."""

    def __init__(self, folder: Path) -> None:
        self.trials: list[Trial] = []
        self.path: Path | None = None
        self._folder = folder

    def check_folder(self) -> None:
        """Fail before the first trial, not after it, if nothing can be written."""
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=self._folder).close()
        except OSError as error:
            raise TfpError(
                f"{self._folder}: {error.strerror}. Give output:= another folder."
            ) from error

    def _claim_file(self) -> Path:
        number = 1
        while True:
            path = self._folder / f"trials_{number:03d}.json"
            try:
                path.touch(exist_ok=False)
            except FileExistsError:
                number += 1
            else:
                return path

    def add(self, trial: Trial) -> None:
        self.trials.append(trial)
        self.path = self.path or self._claim_file()
        summary = [
            {"checkpoint": name, "successes": k, "trials": n, "interval_95": wilson_interval(k, n)}
            for name, (k, n) in self._counts().items()
        ]
        trials = [asdict(trial) for trial in self.trials]
        for entry in trials:
            if not entry["goal"]:
                del entry["goal"]
        content = {"format": TRIALS_FORMAT, "summary": summary, "trials": trials}
        with replacing(self.path) as scratch:
            scratch.write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")

    def _counts(self) -> dict[str, tuple[int, int]]:
        counts: dict[str, tuple[int, int]] = {}
        for trial in self.trials:
            successes, total = counts.get(trial.checkpoint, (0, 0))
            counts[trial.checkpoint] = (successes + trial.verdict.success, total + 1)
        return counts

    def scores(self, checkpoints: Iterable[str]) -> tuple[Score, ...]:
        """The running scores, also of a checkpoint that has had no trial yet."""
        counts = dict.fromkeys(checkpoints, (0, 0)) | self._counts()
        return tuple(
            Score(checkpoint=name, successes=k, trials=n, interval=wilson_interval(k, n))
            for name, (k, n) in counts.items()
        )

    def summary(self) -> list[str]:
        lines = [f"{name}: {describe_rate(*count)}" for name, count in self._counts().items()]
        if helped := [trial.verdict for trial in self.trials if trial.verdict.takeovers]:
            completed = sum(bool(verdict.completed) for verdict in helped)
            lines.append(
                f"Trials with a take-over, counted as failures: {len(helped)} "
                f"({completed} completed)"
            )
        factors = [f for t in self.trials if (f := t.verdict.real_time_factor) is not None]
        if factors:
            lines.append(f"Real-time factor: {min(factors):.2f} to {max(factors):.2f}")
        return lines
