"""Fill in a rig file step by step, and measure actuation lag and camera offsets."""

from __future__ import annotations

import contextlib
import functools
from pathlib import Path
from typing import Annotated

import typer

from a1_driver.calibration import STEPS
from a1_driver.calibration.robot import Robot
from a1_driver.calibration.steps import Steps
from a1_driver.rig import Rig, load_rig, save_rig
from a1_driver.visitor import visit
from tfp_core.config import load_config, validate
from tfp_core.errors import TfpError, suggest


def command(
    rig: Annotated[Path, typer.Argument(help="The rig file. It is made if it does not exist.")],
    step: Annotated[
        list[str] | None,
        typer.Option(help=f"One of {', '.join(STEPS)}; repeatable. Default: those not yet done."),
    ] = None,
    task: Annotated[str, typer.Option(help="The task whose cameras to use.")] = "tea_steeping",
    namespace: Annotated[str, typer.Option(help="The running graph's namespace.")] = "",
    yes: Annotated[bool, typer.Option("--yes", help="Sway the arm without asking.")] = False,
) -> None:
    """Fill in a rig file step by step, and measure actuation lag and camera offsets.

    Each step is saved as it ends. The file as it was is kept beside it, as RIG.N.bak.
    """
    for name in step or ():
        if name not in STEPS:
            raise TfpError(f"There is no step '{name}'. {suggest(name, STEPS)}")
    if not rig.parent.is_dir():
        raise TfpError(f"{rig.parent}: there is no such folder. Make it, or choose another path.")
    config = load_config(task)
    bench = load_rig(rig) if rig.exists() else Rig(link="ros1")
    names = step or [name for name in STEPS if name not in bench.calibrated]
    if not names:
        typer.echo(f"{rig} is calibrated. To redo a step, name it with --step.")
        return

    with contextlib.ExitStack() as stack:

        @functools.cache
        def robot() -> Robot:
            typer.echo(f"This needs the robot running: tfp run robot robot:=a1 rig:={rig}")
            return Robot(stack.enter_context(visit("calibrate", namespace)), config)

        steps = Steps(config, robot, yes)
        for number, name in enumerate(names):
            typer.secho(f"\nStep {number + 1} of {len(names)}: {name}", bold=True)
            changes = getattr(steps, name)(bench)
            done = {*bench.calibrated, name} - ({name} if steps.shortfalls else set())
            changes["calibrated"] = [known for known in STEPS if known in done]
            bench = validate(Rig, {**bench.model_dump(), **changes}, f"Step '{name}'")
            if backup := save_rig(bench, rig, keep_old=number == 0):
                typer.echo(f"The earlier file is now {backup}.")
            if steps.shortfalls:
                raise TfpError(f"{' '.join(steps.shortfalls)} The rest is saved in {rig}.")
    typer.echo(f"\nSaved {rig}. Restart the robot to use it, then run: tfp doctor --rig {rig}")
