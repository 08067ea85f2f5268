"""One take or trial, as a review knows it at one moment."""

from __future__ import annotations

from dataclasses import dataclass

from tfp_core.bags import TakeInfo
from tfp_core.bags.annotations import Annotations, current_outcome
from tfp_core.bags.quality import TakeReport
from tfp_core.review.discovery import Found
from tfp_core.review.recording import Recording


@dataclass(frozen=True)
class Entry:
    found: Found
    annotations: Annotations
    refusal: str = ""  # why its annotations cannot be read
    recording: Recording | None = None  # kept while a new trim is being checked
    report: TakeReport | None = None  # as `tfp inspect` gives it, and None until it is up to date
    error: str = ""  # why its bag cannot be read
    description: TakeInfo | None = None  # known long before the recording

    @property
    def id(self) -> str:
        return self.found.id

    @property
    def take(self) -> TakeInfo | None:
        return self.recording.report.take if self.recording else self.description

    @property
    def has_bag(self) -> bool:
        return self.found.signature is not None

    @property
    def is_checking(self) -> bool:
        return self.has_bag and not (self.found.is_recording or self.report or self.error)

    @property
    def is_discarded(self) -> bool:
        return self.annotations.discarded or self.found.is_set_aside

    @property
    def is_playable(self) -> bool:
        return self.recording is not None and len(self.recording.stamps_ns) > 0

    @property
    def is_trial(self) -> bool:
        return bool(self.found.trial or (self.take and self.take.kind != "demonstration"))

    @property
    def takeovers(self) -> int:
        if self.take:
            return len(self.take.takeovers)
        return self.found.trial.verdict.takeovers if self.found.trial else 0

    @property
    def recorded_outcome(self) -> str:
        """Of the whole attempt, with any help that the policy had."""
        outcome = self.take.outcome if self.take else "unknown"
        if outcome != "unknown" or self.found.trial is None:
            return outcome
        verdict = self.found.trial.verdict
        return "success" if verdict.success or verdict.completed else "failure"

    @property
    def outcome(self) -> str:
        return current_outcome(self.recorded_outcome, self.annotations)

    @property
    def checkpoint(self) -> str:
        if self.found.trial:
            return self.found.trial.checkpoint
        return self.take.checkpoint if self.take else ""

    @property
    def seed(self) -> int | None:
        if self.take and self.take.seed is not None:
            return self.take.seed
        return self.found.trial.verdict.seed if self.found.trial else None

    @property
    def cause(self) -> str:
        """Of the recorded outcome."""
        listed = self.found.trial.verdict.reason if self.found.trial else ""
        return listed or (self.take.reason if self.take else "")
