"""Check the installation, the running robot and a checkpoint, before anything moves."""

from __future__ import annotations

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from tfp_core.arm import ARM_TOPIC, Arm, arm_from_json
from tfp_core.checkpoint import read_info
from tfp_core.config import load_config
from tfp_core.errors import TfpError
from tfp_driver.observer import Observer, observe
from tfp_driver.preflight.examination import check_graph, check_installation, show
from tfp_driver.preflight.finding import Finding
from tfp_driver.preflight.fit import check_checkpoint
from tfp_driver.released import A1_TASK
from tfp_driver.rig import load_rig
from tfp_driver.rig.file import SIMULATED
from tfp_driver.tasks import default_task


def command(
    task: Annotated[
        str | None,
        typer.Argument(
            help="A task or config file. Default: the checkpoint's, tea_steeping on an A1, or else "
            "the arm's joints and the rig's cameras."
        ),
    ] = None,
    rig: Annotated[Path | None, typer.Option(help="The robot's rig file.")] = None,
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
    config = load_config(task) if task else info.config if info else None
    settings = load_rig(rig) if rig else None
    findings: list[Finding] = []
    with observe("doctor", namespace) as observer:
        arm = None
        try:
            arm = observer.arm_of(settings, rig, wait) if settings and rig else None
        except TfpError as error:
            findings.append(Finding.of_error("rig", error))
        if config is None:
            known = arm if settings else _drivers_arm(observer, wait)
            joints = known.joint_names if known else settings.arm.joint_names if settings else ()
            config = default_task(joints, settings) if joints or settings else load_config(A1_TASK)
        findings += check_installation(config, settings, arm, rig)
        findings += check_graph(observer, config, settings, seconds, wait)
        status = observer.status
    if info:
        real = not status.simulated if status else bool(settings and settings.link != SIMULATED)
        findings += check_checkpoint(info, config, arm, real)

    failures = sum(finding.level == "failure" for finding in findings)
    if as_json:
        print(json.dumps({"ok": not failures, "checks": [asdict(f) for f in findings]}))
    else:
        show(findings)
    raise typer.Exit(1 if failures else 0)


def _drivers_arm(observer: Observer, wait_s: float) -> Arm | None:
    text = observer.latched_text(ARM_TOPIC, wait_s)
    return None if text is None else arm_from_json(text)[0]
