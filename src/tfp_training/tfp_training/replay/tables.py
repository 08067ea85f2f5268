"""Replay's figures on a terminal."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.table import Column, Table

from tfp_core.errors import printable
from tfp_training.replay import wording
from tfp_training.replay.wording import PREDICTORS, SPLITS, number

_HORIZON_COLUMNS = 4


def _takes(result: Mapping[str, Any]) -> Table:
    name = Column("Take", overflow="fold")
    table = Table(
        name,
        "Split",
        "Action error",
        "Best baseline",
        "Gain",
        "Verdict" if result["summary"]["attempts"] else "Timing",
        box=None,
    )
    for episode in result["episodes"]:
        table.add_row(
            printable(Path(episode["path"]).name),
            *wording.take_row(episode),
            printable(wording.take_verdict(episode)),
        )
    return table


def _joints(result: Mapping[str, Any]) -> Table:
    split = wording.judged_splits(result)[0]
    group = result["summary"][split]
    horizon_s = result["horizon_s"]
    last = len(horizon_s) - 1
    points = sorted({round(last * n / (_HORIZON_COLUMNS - 1)) for n in range(_HORIZON_COLUMNS)})
    name = Column(f"Joint, {SPLITS[split]}", overflow="fold")
    table = Table(name, "", "Mean", *(f"+{horizon_s[i]:g} s" for i in points), box=None)
    for joint in result["joints"]:
        for label, key in ((printable(joint), "action"), ("", group["best_baseline"])):
            if key is not None:
                by_horizon = group[f"{key}_mae_by_joint_and_horizon"][joint]
                values = [group[f"{key}_mae_by_joint"][joint], *(by_horizon[i] for i in points)]
                style = None if label else "dim"
                table.add_row(label, PREDICTORS[key], *map(number, values), style=style)
    return table


def _baselines(groups: Mapping[str, Any]) -> Table:
    titles = (f"{SPLITS[split].capitalize()} ({group['takes']})" for split, group in groups.items())
    table = Table("Error (95% interval)", *titles, box=None)
    for key, label in PREDICTORS.items():
        table.add_row(label, *(wording.with_interval(group, key) for group in groups.values()))
    return table


def print_tables(result: Mapping[str, Any]) -> None:
    """Print what `summarise` returned: the takes, the joints, the baselines, then the verdicts."""
    summary = result["summary"]
    groups = {split: summary[split] for split in wording.judged_splits(result)}
    console = Console(markup=False, highlight=False, emoji=False)
    console.print(_takes(result), "")
    if groups:
        console.print(_joints(result), "", _baselines(groups), "")
    lines = [
        f"{episode['path']}: {wording.agreement(episode['recorded'])}."
        for episode in result["episodes"]
        if episode["recorded"]
    ]
    lines += [
        f"Action error, {SPLITS[split]} ({group['takes']}): {number(group['action_mae'])}, "
        f"{wording.gain(group)} {wording.gain_details(group)}."
        for split, group in groups.items()
    ]
    if attempts := summary["attempts"]:
        own = f"{attempts['successes']} of {attempts['takes']} succeeded unaided"
        lines.append(f"Recorded attempts: {'; '.join([own, *wording.shortfalls(attempts)])}.")
    if list(groups) == ["trained_on"]:
        lines.append("No take here is held out, so these figures flatter the policy.")
    if groups:
        timing = summary["all"]["timing"]
        lines.append(f"Timing {wording.verdict(timing, result['hold_tolerance_s'])}.")
    console.print(printable("\n".join(lines)), soft_wrap=True)
