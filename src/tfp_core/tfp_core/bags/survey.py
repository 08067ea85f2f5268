"""Judging takes against each other, and the result as plain data."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tfp_core.bags.asked import task_holds
from tfp_core.bags.holds import hold_label
from tfp_core.bags.pictures import describe_lag, shared_lag_s
from tfp_core.bags.quality import TakeReport, assess_take
from tfp_core.config import TaskConfig
from tfp_core.errors import TfpError

_FEWEST_PEERS = 5
_OUTLIER_DEVIATIONS = 3.5
_SLOW_FRACTION = 0.8


@dataclass(frozen=True)
class HoldSpread:
    """One hold of one task, over the takes that measured it in the same way."""

    task: str
    hold: str
    source: str
    takes: int
    median_s: float
    shortest_s: float
    longest_s: float


@dataclass(frozen=True)
class Survey:
    reports: list[TakeReport]
    holds: list[HoldSpread]

    def as_json(self) -> dict[str, Any]:
        summary = {
            "outcomes": Counter(report.outcome for report in self.reports),
            "holds": [asdict(spread) for spread in self.holds],
            "redo": [str(report.path) for report in self.reports if report.verdict == "redo"],
            "discarded": [str(report.path) for report in self.reports if report.discarded],
        }
        return {"bags": [_as_json(report) for report in self.reports], "summary": summary}


def _as_json(report: TakeReport) -> dict[str, Any]:
    return {
        "path": str(report.path),
        "complete": report.complete,
        "problems": report.problems,
        "topics": {name: {"type": t.type, "count": t.count} for name, t in report.topics.items()},
        "take": report.take.model_dump(mode="json") if report.take else None,
        "outcome": report.outcome,
        "kind": report.kind,
        "operator_s": report.operator_s,
        "duration_s": report.duration_s,
        "streams": [asdict(stream) for stream in report.streams],
        "holds_s": report.holds_s,
        "goal": report.goal,
        "holds_from": report.holds.source or None,
        "redo": report.redo,
        "reasons": report.reasons,
        "discarded": report.discarded,
    }


def _task(report: TakeReport) -> str:
    return report.take.task if report.take else ""


def _asked_s(report: TakeReport, index: int) -> float:
    """The length that the take's goal gives a hold, and 0 in a task without goals."""
    varies = report.goal or np.isnan(report.targets_s).any()
    if not varies or index >= len(report.targets_s):
        return 0.0
    return float(np.nan_to_num(report.targets_s[index], nan=report.holds_s[index]))


def compare_holds(reports: Sequence[TakeReport], config: TaskConfig | None) -> list[HoldSpread]:
    """Note in each report the holds that are far from the other takes'."""
    groups = defaultdict(list)
    for report in reports:
        for index in range(len(report.holds_s)):
            label = hold_label(index, len(report.holds_s))
            groups[_task(report), index, label, report.holds.source].append(report)
    spreads = []
    for (task, index, label, source), peers in sorted(groups.items()):
        seconds = np.array([report.holds_s[index] for report in peers])
        median_s = float(np.median(seconds))
        extremes = float(seconds.min()), float(seconds.max())
        spreads.append(HoldSpread(task, label, source, len(peers), median_s, *extremes))
        # Where each take has its own goal, what they share is how far they are from it.
        asked_s = np.array([_asked_s(report, index) for report in peers])
        usual_s = asked_s + np.median(seconds - asked_s)
        deviation_s = 1.4826 * float(np.median(np.abs(seconds - usual_s)))  # as a normal's sigma
        for report, took_s, expected_s in zip(peers, seconds, usual_s, strict=True):
            _, tolerance_s = task_holds(report.take, config)
            off_s = abs(took_s - expected_s)
            if len(peers) >= _FEWEST_PEERS and off_s > max(
                _OUTLIER_DEVIATIONS * deviation_s, tolerance_s / 2
            ):
                # An exact hold has been judged against the task; an estimate has only its peers.
                report.note(
                    f"{label} is an outlier: {took_s:.2f} s against the takes' {expected_s:.2f} s",
                    redo=report.kind == "demonstration"
                    and not report.holds.exact
                    and off_s > tolerance_s,
                )
    return spreads


def _compare_rates(reports: Sequence[TakeReport]) -> None:
    groups = defaultdict(list)
    for report in reports:
        for stream in report.streams:
            if stream.rate_hz:
                groups[_task(report), stream.topic].append((report, stream.rate_hz))
    for (_, topic), peers in groups.items():
        usual_hz = float(np.median([rate_hz for _, rate_hz in peers]))
        for report, rate_hz in peers:
            if len(peers) >= _FEWEST_PEERS and rate_hz < _SLOW_FRACTION * usual_hz:
                report.note(f"{topic}: {rate_hz:.1f} Hz against the takes' {usual_hz:.1f} Hz")


def compare_cameras(reports: Sequence[TakeReport], config: TaskConfig | None) -> list[str]:
    """The cameras whose lag is too small to show in one take, but is the same in all."""
    stated_s = {camera.name: camera.stamp_offset_s for camera in config.cameras} if config else {}
    found = []
    for name in dict.fromkeys(name for report in reports for name in report.camera_lags_s):
        lags_s = [r.camera_lags_s[name] for r in reports if name in r.camera_lags_s]
        if lag_s := shared_lag_s(lags_s):
            where = f"camera '{name}', over {len(lags_s)} takes"
            found.append(describe_lag(where, lag_s, stated_s.get(name, 0.0)))
    return found


def compare_takes(reports: Sequence[TakeReport], config: TaskConfig | None) -> list[HoldSpread]:
    """Note in each report how it differs from the others. Discarded takes are nobody's peers."""
    kept = [report for report in reports if not report.discarded]
    _compare_rates(kept)
    for text in compare_cameras(kept, config):
        next(report for report in kept if report.camera_lags_s).advise(text)
    return compare_holds(kept, config)


def survey_bags(bags: Iterable[Path], config: TaskConfig | None = None) -> Survey:
    """Assess each bag. One that cannot be read is reported, unless that is true of all."""
    reports, errors = [], []
    for path in bags:
        try:
            report = assess_take(path, config)
        except TfpError as error:
            errors.append(str(error))
            report = TakeReport(path, {}, None, complete=False)
            report.note(str(error), redo=True)
        reports.append(report)
    if len(errors) == len(reports):
        raise TfpError("\n".join(errors))
    return Survey(reports, compare_takes(reports, config))
