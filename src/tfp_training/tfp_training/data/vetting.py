"""Which readable takes would teach a policy the wrong thing."""

from __future__ import annotations

import logging
from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np

from tfp_core.bags import TakeInfo
from tfp_core.bags.annotations import current_outcome, read_annotations
from tfp_core.bags.quality import TakeReport, judge_holds
from tfp_core.bags.survey import compare_cameras, compare_holds
from tfp_core.config import TaskConfig
from tfp_training.data.episode import Episode

_log = logging.getLogger(__name__)


def _seconds(holds_s: Sequence[float]) -> str:
    return f"holds of {', '.join(f'{hold_s:g}' for hold_s in holds_s)} s" if holds_s else "no hold"


def _difference(episode: Episode, config: TaskConfig, task: str) -> str:
    """How the take is not of the task. A config that lists no holds accepts any."""
    if (take := episode.take) is None:
        return ""
    if take.task != task:
        return f"it is a take of '{take.task}', not of '{task}'"
    if take.holds_s and config.holds_s:
        pairs = zip(take.holds_s, config.holds_s, strict=False)
        errors_s = [0 if isinstance(hold, str) else abs(own_s - hold) for own_s, hold in pairs]
        if len(take.holds_s) != len(config.holds_s) or max(errors_s) > config.hold_tolerance_s:
            wanted_s = config.holds_for(episode.goal)
            return f"it was recorded for {_seconds(take.holds_s)}, not {_seconds(wanted_s)}"
    return ""


def _task(takes: Sequence[TakeInfo], config: TaskConfig) -> str:
    """The config's, unless all the takes are of one other: a config may have been renamed."""
    tasks = {take.task for take in takes}
    if len(tasks) != 1 or config.name in tasks:
        return config.name
    _log.warning("The takes are of '%s', and the config is '%s'.", *tasks, config.name)
    return tasks.pop()


def _report(episode: Episode, config: TaskConfig | None) -> TakeReport:
    """The verdict of `tfp inspect`, from what the episode has kept of the bag."""
    report = TakeReport(episode.path, {}, episode.take, reasons=list(episode.faults))
    report.camera_lags_s.update(episode.camera_lags_s)
    annotations = read_annotations(episode.path)
    report.outcome = current_outcome(episode.take.outcome if episode.take else "", annotations)
    motion = episode.action_stamps_ns, episode.actions.astype(np.float64)
    judge_holds(report, annotations, motion, config)
    return report


def unfit_takes(
    episodes: Sequence[Episode], config: TaskConfig, include: Collection[str]
) -> dict[Path, str]:
    """The takes to leave out, each with the reason. Those that are included are logged."""
    task = _task([episode.take for episode in episodes if episode.take], config)
    refused: dict[Path, str] = {}
    reports = []
    others = []
    for episode in episodes:
        if not (difference := _difference(episode, config, task)):
            reports.append(_report(episode, config))
        elif "other_tasks" in include:
            _log.warning("%s: is used, although %s", episode.path, difference)
            others.append(_report(episode, None))  # judged by its own holds
        else:
            refused[episode.path] = f"{difference} (include 'other_tasks' to use it)"
    compare_holds(reports, config)
    for text in compare_cameras(reports, config):
        _log.warning("%s", text)
    asked = {config.holds_for(), *(report.take.holds_s for report in reports if report.take)} - {()}
    if len(asked) > 1 and not config.hold_goals:
        _log.warning("The takes and the config mix %s.", " and ".join(map(_seconds, sorted(asked))))
    # If no take has the task's holds, it may be the measuring that is wrong, so that is only said.
    faulty = {episode.path for episode in episodes if episode.faults}
    all_miss = all(report.redo for report in (*reports, *others))
    for report in (*reports, *others):
        # Whoever included a failed or an incomplete take has accepted what comes with that.
        is_accepted = report.outcome == "failure" or bool(report.take and report.take.interrupted)
        is_accepted |= all_miss and report.path not in faulty
        if report.redo and (is_accepted or "redo" in include):
            _log.warning("%s: is used, although: %s", report.path, "; ".join(report.reasons))
        elif report.redo:
            refused[report.path] = f"{'; '.join(report.reasons)} (include 'redo' to use it)"
    return refused
