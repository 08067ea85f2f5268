"""A survey as tables in a terminal."""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from statistics import median

from rich.console import Console
from rich.table import Table
from rich.text import Text

from tfp_core.bags.quality import StreamReport, TakeReport
from tfp_core.bags.survey import Survey
from tfp_core.config.goals import format_goal

_NO_VALUE = "-"


def plain(text: str, style: str = "") -> Text:
    """Words from a bag are never markup or terminal codes."""
    return Text("".join(c if c.isprintable() else "?" for c in text), style)


def _print_table(
    console: Console, columns: Sequence[str], rows: Iterable[Sequence[str | Text]]
) -> None:
    """A column whose title starts with '>' holds numbers."""
    table = Table(box=None, header_style="bold", pad_edge=False, padding=(0, 1))
    for title in columns:
        table.add_column(
            title.lstrip(">"), justify="right" if title[0] == ">" else "left", overflow="fold"
        )
    for row in rows:
        table.add_row(*(cell if isinstance(cell, Text) else plain(cell) for cell in row))
    if table.row_count:
        console.print(table)
        console.print()


def _worst_ms(values: Iterable[float | None]) -> str:
    known = [value for value in values if value is not None]
    return str(round(1000 * max(known, key=abs))) if known else _NO_VALUE


def _print_streams(console: Console, reports: Sequence[TakeReport]) -> None:
    """Over several takes: the median rate, the worst of each time, and all that was lost."""
    by_topic: dict[str, list[StreamReport]] = defaultdict(list)
    for report in reports:
        for stream in report.streams:
            by_topic[stream.topic].append(stream)
    rows = []
    for topic, streams in by_topic.items():
        rates = [stream.rate_hz for stream in streams if stream.rate_hz]
        rows.append(
            [
                topic,
                f"{median(rates):.1f}" if rates else _NO_VALUE,
                _worst_ms(stream.longest_gap_s for stream in streams),
                _worst_ms(stream.skew_s for stream in streams),
                _worst_ms(stream.clock_offset_s for stream in streams),
                _worst_ms(stream.frozen_s for stream in streams if stream.role == "camera"),
                str(sum(stream.lost for stream in streams)),
            ]
        )
    columns = ("Stream", ">Hz", ">Gap ms", ">Skew ms", ">Offset ms", ">Frozen ms", ">Lost")
    _print_table(console, columns, rows)


def _holds(report: TakeReport) -> str:
    mark = "" if report.holds.exact else "~"
    return ", ".join(f"{mark}{seconds:.2f}" for seconds in report.holds_s) or _NO_VALUE


def _verdict(report: TakeReport) -> Text:
    if report.verdict == "readable":
        return Text("readable, but lacks cameras or joints")
    styles = {"discarded": "dim", "redo": "bold red", "check": "yellow", "ok": "green"}
    return Text(report.verdict, styles[report.verdict])


def _print_problems(console: Console, report: TakeReport) -> None:
    for text in sorted(report.problems, key=lambda text: text not in report.reasons):
        style = "red" if text in report.reasons else "yellow"
        console.print(plain(f"  - {text}", style), soft_wrap=True)


def print_bag(console: Console, report: TakeReport) -> None:
    console.print(plain(str(report.path), "bold"), soft_wrap=True)
    facts = ["complete" if report.complete else "incomplete"]
    if report.take:
        facts[:0] = report.take.task, report.take.origin, report.take.source, report.outcome
    if report.duration_s:
        facts.append(f"{report.duration_s:.1f} s")
    if report.take and report.operator_s is not None:
        count = len(report.take.takeovers)
        facts.append(
            f"corrected for {report.operator_s:.1f} s in {count} take-over{'s' * (count > 1)}"
        )
    if report.goal:
        facts.append(f"asked for {format_goal(report.goal)}")
    if report.holds_s:
        facts.append(f"held {_holds(report)} s (from {report.holds.source})")
    console.print(plain(", ".join(facts)), end="\n\n")
    sizes = {s.topic: " {}x{}".format(*s.size) for s in report.streams if s.size}
    topics = sorted(report.topics.items())
    rows = [[name, info.type + sizes.get(name, ""), str(info.count)] for name, info in topics]
    _print_table(console, ("Topic", "Type", ">Messages"), rows)
    _print_streams(console, [report])
    console.print("Verdict:", _verdict(report))
    _print_problems(console, report)


def print_survey(console: Console, survey: Survey) -> None:
    reports = survey.reports
    folder = os.path.commonpath([report.path.absolute().parent for report in reports])
    names = [os.path.relpath(report.path.absolute(), folder) for report in reports]
    rows: list[list[str | Text]] = [
        [
            name,
            report.outcome if report.complete else "incomplete",
            f"{report.duration_s:.1f}" if report.duration_s else _NO_VALUE,
            str(sum(info.count for info in report.topics.values())),
            _holds(report),
            _verdict(report),
        ]
        for name, report in zip(names, reports, strict=True)
    ]
    columns = ["Take", "Outcome", ">Length s", ">Messages", ">Holds s", "Verdict"]
    if any(report.goal for report in reports):
        columns.insert(-2, "Goal")
        for row, report in zip(rows, reports, strict=True):
            row.insert(-2, format_goal(report.goal) or _NO_VALUE)
    _print_table(console, columns, rows)
    _print_streams(console, reports)
    for name, report in zip(names, reports, strict=True):
        if report.problems:
            console.print(_verdict(report), plain(name, "bold"), soft_wrap=True)
            _print_problems(console, report)
    if any(report.problems for report in reports):
        console.print()

    outcomes = Counter(report.outcome for report in reports)
    total_s = sum(report.duration_s or 0 for report in reports)
    counted = ", ".join(f"{count} {outcome}" for outcome, count in outcomes.most_common())
    lines = [f"{len(reports)} takes, {total_s / 60:.1f} min: {counted}."]
    if corrected_s := [report.operator_s for report in reports if report.operator_s is not None]:
        lines.append(
            f"Corrections: {len(corrected_s)}, of which the operator's {sum(corrected_s):.1f} s "
            "are learnt from."
        )
    lines += [
        f"{spread.hold.capitalize()}{' of ' + spread.task if spread.task else ''}: median "
        f"{spread.median_s:.2f} s, {spread.shortest_s:.2f} to {spread.longest_s:.2f} s "
        f"({spread.takes} from {spread.source})."
        for spread in survey.holds
    ]
    redo = [name for name, report in zip(names, reports, strict=True) if report.verdict == "redo"]
    lines.append(f"Redo {len(redo)}: {', '.join(redo)}" if redo else "Nothing to redo.")
    for line in lines:
        console.print(plain(line), soft_wrap=True)
