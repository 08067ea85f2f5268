"""Replay's figures on a terminal."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.table import Column, Table

from tfp_training.replay.wording import SPLITS, agreement, number, timed_lateness, verdict

_HORIZON_COLUMNS = 4


def _takes(result: Mapping[str, Any]) -> Table:
    name = Column("Take", overflow="fold")
    table = Table(name, "Split", "Action error", "Hold still", "Timing", box=None)
    for episode in result["episodes"]:
        table.add_row(
            "".join(c if c.isprintable() else "?" for c in Path(episode["path"]).name),
            SPLITS[episode["split"]],
            number(episode["action_mae"]),
            number(episode["hold_still_mae"]),
            timed_lateness(episode),
        )
    return table


def _joints(result: Mapping[str, Any]) -> Table:
    overall, horizon_s = result["summary"]["all"], result["horizon_s"]
    last = len(horizon_s) - 1
    points = sorted({round(last * n / (_HORIZON_COLUMNS - 1)) for n in range(_HORIZON_COLUMNS)})
    table = Table("Joint", "", "Mean", *(f"+{horizon_s[i]:g} s" for i in points), box=None)
    for joint in result["joints"]:
        for name, label, key in ((joint, "policy", "action"), ("", "hold still", "hold_still")):
            by_horizon = overall[f"{key}_mae_by_joint_and_horizon"][joint]
            values = [overall[f"{key}_mae_by_joint"][joint], *(by_horizon[i] for i in points)]
            table.add_row(name, label, *map(number, values), style=None if name else "dim")
    return table


def print_tables(result: Mapping[str, Any]) -> None:
    """Print what `summarise` returned: the takes, the joints, then the verdicts."""
    console = Console(markup=False, highlight=False, emoji=False)
    console.print(_takes(result), "", _joints(result), "")
    lines = [
        f"{episode['path']}: {agreement(episode['recorded'])}."
        for episode in result["episodes"]
        if episode["recorded"]
    ]
    for split in ("trained_on", "held_out"):
        if group := result["summary"][split]:
            lines.append(
                f"Action error, {SPLITS[split]} ({group['takes']}): {number(group['action_mae'])}, "
                f"against {number(group['hold_still_mae'])} for holding still."
            )
    timing = result["summary"]["all"]["timing"]
    lines.append(f"Timing {verdict(timing, result['hold_tolerance_s'])}.")
    console.print("\n".join(lines), soft_wrap=True)
