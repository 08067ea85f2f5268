"""Check the installation, the running robot and a checkpoint, before anything moves."""

from __future__ import annotations

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from tfp_core.checkpoint import read_info
from tfp_core.config import load_config
from tfp_driver.preflight.examination import check_graph, check_installation, show
from tfp_driver.preflight.fit import check_checkpoint
from tfp_driver.rig import load_rig
from tfp_driver.visitor import visit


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
    findings = check_installation(config, bench, rig)
    with visit("doctor", namespace) as visitor:
        findings += check_graph(visitor, config, bench, seconds, wait)
        status = visitor.status
    if info:
        real = not status.simulated if status else bench is not None and bench.link != "sim"
        findings += check_checkpoint(info, config, bench, real)

    failures = sum(finding.level == "failure" for finding in findings)
    if as_json:
        print(json.dumps({"ok": not failures, "checks": [asdict(f) for f in findings]}))
    else:
        show(findings)
    raise typer.Exit(1 if failures else 0)
