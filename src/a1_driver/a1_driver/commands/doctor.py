"""Check the installation, the running robot and a checkpoint, before anything moves."""

from __future__ import annotations

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.table import Table
from rich.text import Text

from a1_driver.preflight.finding import Finding
from a1_driver.preflight.fit import check_checkpoint
from a1_driver.preflight.graph import check_contents, check_driver, listen
from a1_driver.preflight.installation import check_rig, check_software
from a1_driver.preflight.streams import check_streams
from a1_driver.rig import load_rig
from a1_driver.visitor import visit
from tfp_core.checkpoint import read_info
from tfp_core.config import load_config

_STYLES = {"ok": "green", "warning": "yellow", "failure": "bold red"}
_PIPE_COLUMNS = 200


def command(
    task: Annotated[
        str | None,
        typer.Argument(help="A task or config file. Default: the checkpoint's, or tea_steeping."),
    ] = None,
    rig: Annotated[Path | None, typer.Option(help="The bench's rig file.")] = None,
    checkpoint: Annotated[str | None, typer.Option(help="A folder or a shipped name.")] = None,
    namespace: Annotated[str, typer.Option(help="The running graph's namespace.")] = "",
    seconds: Annotated[float, typer.Option(min=1, max=600, help="How long to listen.")] = 3.0,
    wait: Annotated[
        float, typer.Option(min=0, max=600, help="Seconds to wait for the topics to appear.")
    ] = 5.0,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Check the installation, the running robot and a checkpoint, before anything moves.

    Start the robot first, with `tfp run robot`. The exit status is 1 if a check fails.
    """
    info = read_info(checkpoint) if checkpoint else None
    config = info.config if info and not task else load_config(task or "tea_steeping")
    bench = load_rig(rig) if rig else None
    findings = list(check_software())
    if rig and bench:
        findings += check_rig(bench, rig, config)
    with visit("doctor", namespace) as visitor:
        streams = listen(visitor, config, bench, seconds, wait)
        status = visitor.status
    findings.append(check_driver(status, bench))
    findings += check_streams(streams, config.observation)
    findings += check_contents(streams, config)
    if info:
        real = not status.simulated if status else bench is not None and bench.link != "sim"
        findings += check_checkpoint(info, config, bench, real)

    failures = sum(finding.level == "failure" for finding in findings)
    if as_json:
        print(json.dumps({"ok": not failures, "checks": [asdict(f) for f in findings]}))
    else:
        _print(findings, failures)
    raise typer.Exit(1 if failures else 0)


def _print(findings: list[Finding], failures: int) -> None:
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
    console.print(f"\n{failures} of {len(findings)} checks failed." if failures else "\nReady.")
