"""All the checks in their order, and the table that shows them."""

from __future__ import annotations

import time
from collections.abc import Sequence
from pathlib import Path

from rich.console import Console
from rich.table import Table
from rich.text import Text

from tfp_core.arm import Arm
from tfp_core.config import TaskConfig
from tfp_driver.links.base import link_type
from tfp_driver.observer import Observer, detail
from tfp_driver.preflight.finding import Finding
from tfp_driver.preflight.graph import check_contents, check_driver, listen
from tfp_driver.preflight.installation import check_rig, check_software
from tfp_driver.preflight.streams import check_streams
from tfp_driver.rig import Rig
from tfp_driver.rig.file import SIMULATED
from tfp_driver.tasks import as_published

_STYLES = {"ok": "green", "warning": "yellow", "failure": "bold red"}
_PIPE_COLUMNS = 200


def check_installation(
    task: TaskConfig, rig: Rig | None, arm: Arm | None, path: Path | None
) -> list[Finding]:
    return [*check_software(), *(check_rig(rig, arm, path, task) if rig and path else ())]


def check_graph(
    observer: Observer, task: TaskConfig, rig: Rig | None, seconds: float, wait_s: float
) -> list[Finding]:
    deadline_s = time.monotonic() + wait_s
    observer.wait(wait_s, lambda: observer.status)
    task = as_published(task, detail(observer.status, "state_topic"))
    streams = listen(observer, task, rig, seconds, deadline_s - time.monotonic())
    simulated = observer.status is not None and observer.status.simulated
    real = rig is not None and rig.link != SIMULATED and not simulated
    return [
        check_driver(observer.status, rig),
        *(link_type(rig.link).check_graph(rig, observer) if rig and real else ()),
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
