"""All the checks in their order, and the table that shows them."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from rich.console import Console
from rich.table import Table
from rich.text import Text

from tfp_core.config import TaskConfig
from tfp_driver.preflight.finding import Finding
from tfp_driver.preflight.graph import check_contents, check_driver, listen
from tfp_driver.preflight.installation import check_rig, check_software
from tfp_driver.preflight.streams import check_streams
from tfp_driver.rig import Rig
from tfp_driver.visitor import Visitor

_STYLES = {"ok": "green", "warning": "yellow", "failure": "bold red"}
_PIPE_COLUMNS = 200


def check_installation(task: TaskConfig, rig: Rig | None, path: Path | None) -> list[Finding]:
    return [*check_software(), *(check_rig(rig, path, task) if rig and path else ())]


def check_graph(
    visitor: Visitor, task: TaskConfig, rig: Rig | None, seconds: float, wait_s: float
) -> list[Finding]:
    streams = listen(visitor, task, rig, seconds, wait_s)
    return [
        check_driver(visitor.status, rig),
        *check_streams(streams, task.observation),
        *check_contents(streams, task),
    ]


def show(findings: Sequence[Finding]) -> None:
    console = Console(highlight=False)
    if not console.is_terminal:
        console.width = _PIPE_COLUMNS
    table = Table.grid(padding=(0, 2))
    for finding in findings:
        text = Text(finding.detail)
        if finding.remedy:
            text.append(f"\n-> {finding.remedy}", style="cyan")
        table.add_row(Text(finding.level, _STYLES[finding.level]), Text(finding.subject), text)
    console.print(table)
    failures = sum(finding.level == "failure" for finding in findings)
    console.print(f"\n{failures} of {len(findings)} checks failed." if failures else "\nReady.")
