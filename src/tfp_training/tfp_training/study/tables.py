"""A study's results as Markdown, and as CSV for other tools."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from tfp_core.errors import printable
from tfp_training.study.design import Study
from tfp_training.study.summary import Rate, Summary, event_times_s

SCHEDULE_LABELS = {"10hz": "10 Hz", "5hz": "5 Hz", "jitter": "Jitter", "dropout": "Dropout"}

_LEGEND = """\
Success in %. ± is the sample standard deviation over training seeds. Brackets hold the 95% Wilson
interval of all seeds' trials together, which does not cover the spread between seeds. Every method
meets the same scenes and the same intervals."""
_FROZEN = "With frozen weights. Times are medians, of as many trials as measured one."
_CUT_SHORT = "\nWithout the intervention, a trial that is too late ends unmeasured."


def task_label(task: str) -> str:
    return task.replace("_", " ").capitalize()


def _label(study: Study, method: str) -> str:
    """The method's label, on one line and with nothing that Markdown would act on."""
    text = printable(" ".join(study.label(method).split()))
    return re.sub(r"[\\`*\[\]<>|~$&]|\b_+|_+\b", lambda m: "\\" + "\\".join(m[0]), text)


def _cell(rate: Rate | None, interval: bool = False) -> str:
    if rate is None:
        return ""
    text = f"{100 * rate.mean:.1f}"
    if rate.spread is not None:
        text += f" ± {100 * rate.spread:.1f}"
    return text + (" [{:.0f}, {:.0f}]".format(*np.multiply(100, rate.interval)) * interval)


def _table(head: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = ["| " + " | ".join(row) + " |" for row in (head, *rows)]
    return "\n".join([lines[0], "|---" * len(head) + "|", *lines[1:]])


def overview(study: Study, summary: Summary) -> str:
    """A row for each method, with a column for each task."""
    rows = []
    for method in study.methods:
        rates = [summary.rate([task], method) for task in study.tasks]
        if seeds := sorted({len(rate.by_seed) for rate in rates if rate}):
            cells = map(_cell, [*rates, summary.rate(list(study.tasks), method)])
            rows.append([_label(study, method), " or ".join(map(str, seeds)), *cells])
    return _table(["Method", "Seeds", *map(task_label, study.tasks), "Mean"], rows)


def _by_schedule(study: Study, summary: Summary, task: str) -> str:
    schedules, rows = study.evaluation.schedules, []
    for method in study.methods:
        if whole := summary.rate([task], method):
            cells = [_cell(summary.rate([task], method, name), True) for name in schedules]
            trials = summary.trials(task, method).values()
            reasons = Counter(t.reason for seed in trials for t in seed if not t.success)
            worst = "".join(f"{reason} ({count})" for reason, count in reasons.most_common(1))
            rows.append([_label(study, method), *cells, _cell(whole, True), worst])
    labels = (SCHEDULE_LABELS[name] for name in schedules)
    return _table(["Method", *labels, "All", "Commonest failure"], rows)


def _interventions(study: Study, summary: Summary, task: str) -> list[list[str]]:
    rows = []
    for name, given in study.interventions.items():
        for schedule in given.schedules:
            changed = summary.trials(task, given.method, schedule, name)
            if not changed:
                continue
            plain = summary.trials(task, given.method, schedule)
            row = [name.replace("_", " "), _label(study, given.method), SCHEDULE_LABELS[schedule]]
            for by_seed in (plain, changed):
                trials = [trial for seed in changed for trial in by_seed.get(seed, ())]
                times_s = event_times_s(trials)
                row.append(f"{sum(trial.success for trial in trials)}/{len(trials)}")
                row.append(f"{np.median(times_s):.2f} ({len(times_s)})" if times_s else "")
            rows.append(row)
    return rows


def markdown(study: Study, summary: Summary, figures: Sequence[str]) -> str:
    parts = [
        f"# Study `{study.name}`",
        "`tfp study` writes this page from the files in [trials](trials).",
        _LEGEND,
        overview(study, summary),
        *(f"![{task_label(name.removesuffix('.png'))}]({name})" for name in figures),
    ]
    for task, settings in study.tasks.items():
        parts += [
            f"## {task_label(task)}",
            f"{settings.demonstrations} scripted takes; {settings.trials} trials a cell and seed.",
            _by_schedule(study, summary, task),
        ]
        if rows := _interventions(study, summary, task):
            head = ["Intervention", "Method", "Schedule", "Without", "Time, s", "With", "Time, s"]
            parts += [
                _FROZEN + _CUT_SHORT * study.evaluation.stop_when_lost,
                _table(head, rows),
            ]
    return "\n\n".join(parts) + "\n"


def as_csv(study: Study, summary: Summary) -> str:
    """A row for each task, method, intervention, schedule and seed."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["task", "method", "intervention", "schedule", "seed", "successes", "trials"])
    for task in study.tasks:
        for method in study.methods:
            for name in ("", *study.interventions):
                for schedule in SCHEDULE_LABELS:
                    for seed, trials in summary.trials(task, method, schedule, name).items():
                        won = sum(trial.success for trial in trials)
                        writer.writerow([task, method, name, schedule, seed, won, len(trials)])
    return text.getvalue()
