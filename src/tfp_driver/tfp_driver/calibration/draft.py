"""A rig file that is saved after each step."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import typer

from tfp_core.config import validate
from tfp_driver.calibration import STEPS
from tfp_driver.released import A1_LINK, a1_rig_type
from tfp_driver.rig import Rig, load_rig, save_rig

Changes = dict[str, Any]


class Draft:
    """The first save keeps the file as it was beside it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.saved = False
        self.rig: Rig
        if path.exists():
            self.rig = load_rig(path)
        else:
            typer.echo(f"{path} is new, and will be an A1's. For another arm, run tfp draft-rig.")
            self.rig = a1_rig_type().model_validate({"link": A1_LINK})

    def save(self, step: str, changes: Changes, complete: bool = True) -> None:
        done = {*self.rig.calibrated, step} - (set() if complete else {step})
        changes = {**changes, "calibrated": [known for known in STEPS if known in done]}
        self.rig = validate(type(self.rig), {**self.rig.model_dump(), **changes}, f"Step '{step}'")
        if backup := save_rig(self.rig, self.path, keep_old=not self.saved):
            typer.echo(f"The earlier file is now {backup}.")
        self.saved = True
