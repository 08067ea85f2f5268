"""Fill in a rig file step by step, and measure actuation lag and camera offsets."""

from __future__ import annotations

import contextlib
import functools
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from tfp_core.config import load_config
from tfp_core.errors import TfpError, suggest
from tfp_driver.calibration import OPTIONAL_STEPS, STEPS
from tfp_driver.calibration.draft import Draft
from tfp_driver.calibration.robot import Robot
from tfp_driver.calibration.steps import Steps
from tfp_driver.links.base import link_type
from tfp_driver.observer import observe
from tfp_driver.released import A1_LINK
from tfp_driver.rig import Rig
from tfp_driver.rig.file import SIMULATED

_KNOWN = (*STEPS, *OPTIONAL_STEPS)


def command(
    rig: Annotated[
        Path, typer.Argument(help="The rig file. If it does not exist, an A1's is made.")
    ],
    step: Annotated[
        list[str] | None,
        typer.Option(
            help=f"One of {', '.join(_KNOWN)}; repeatable. "
            f"Default: those up to {STEPS[-1]} that are not yet done."
        ),
    ] = None,
    task: Annotated[
        str | None,
        typer.Option(
            help="The task whose cameras to use. Default: tea_steeping on an A1, or else "
            "the rig's cameras."
        ),
    ] = None,
    namespace: Annotated[str, typer.Option(help="The running graph's namespace.")] = "",
    yes: Annotated[bool, typer.Option("--yes", help="Sway the arm without asking.")] = False,
    first_power: Annotated[
        bool, typer.Option("--first-power", help="Lead through a new arm's first day, in order.")
    ] = False,
) -> None:
    """Fill in a rig file step by step, and measure actuation lag and camera offsets.

    Each step is saved as it ends. The file as it was is kept beside it, as RIG.N.bak.
    """
    for name in step or ():
        if name not in _KNOWN:
            raise TfpError(f"There is no step '{name}'. {suggest(name, _KNOWN)}")
    if first_power and (step or yes):
        raise TfpError(
            "--first-power has its own order and always asks. Leave out --step and --yes."
        )
    if not rig.parent.is_dir():
        raise TfpError(f"{rig.parent}: there is no such folder. Make it, or choose another path.")
    config = load_config(task) if task else None
    draft = Draft(rig)
    names = step or [name for name in STEPS if name not in draft.rig.calibrated]
    if not names and not first_power:
        typer.echo(f"{rig} is calibrated. To redo a step, name it with --step.")
        return

    with contextlib.ExitStack() as stack:

        @functools.cache
        def robot() -> Robot:
            launch = f"tfp run robot robot:=real rig:={shlex.quote(str(rig))}"
            launch += f" task:={shlex.quote(task)}" if task else ""
            typer.echo(f"This needs the robot running in another terminal: {launch}")
            observer = stack.enter_context(observe("calibrate", namespace))
            return Robot(observer, config, draft.rig, rig)

        steps = _steps_type(draft.rig)(rig, config, robot, yes)
        if first_power:
            steps.first_power(draft).run()
        else:
            _run(names, steps, draft)
    if draft.saved:
        typer.echo(f"\nSaved {rig}. Start the robot anew, then run: tfp doctor --rig {rig}")


def _steps_type(rig: Rig) -> type[Steps]:
    if type(rig) is Rig:  # For the simulator alone, so it has no link's own keys.
        return Steps
    return link_type(A1_LINK if rig.link == SIMULATED else rig.link).calibration() or Steps


def _run(names: Sequence[str], steps: Steps, draft: Draft) -> None:
    for number, name in enumerate(names, start=1):
        typer.secho(f"\nStep {number} of {len(names)}: {name}", bold=True)
        if changes := getattr(steps, name.replace("-", "_"))(draft.rig):
            draft.save(name, changes, complete=not steps.shortfalls)
        if steps.shortfalls:
            raise TfpError(f"{' '.join(steps.shortfalls)} The rest is saved in {draft.path}.")
