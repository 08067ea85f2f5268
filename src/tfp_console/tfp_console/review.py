"""The verdict on a take that has just been saved."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from tfp_console.session import Notice
from tfp_core.bags.quality import assess_take
from tfp_core.config import TaskConfig
from tfp_core.errors import TfpError


class Review(NamedTuple):
    usable: bool
    notice: Notice


def review(path: Path, config: TaskConfig) -> Review:
    """The same judgement as `tfp inspect` gives, in one line. It reads the whole bag."""
    try:
        report = assess_take(path, config)
    except (TfpError, OSError) as error:
        return Review(False, Notice(f"{path.name} could not be checked: {error}", "bad"))
    if report.redo or not report.complete:
        reasons = "; ".join(report.reasons) or "it was cut off"
        return Review(False, Notice(f"{path.name}: REDO: {reasons}.", "bad"))
    facts = [f"{report.duration_s:.1f} s"] if report.duration_s else []
    about = "" if report.holds.exact else "about "
    facts += [f"hold {about}{hold_s:.2f} s" for hold_s in report.holds_s]
    text = f"{path.name}: GOOD ({', '.join(facts)})"
    problems = list(report.problems)
    if (report.duration_s or 0) > config.max_duration_s:
        problems.append(f"a policy gets only {config.max_duration_s:g} s (max_duration_s)")
    if problems:
        return Review(True, Notice(f"{text}, but {'; '.join(problems)}.", "warning"))
    return Review(True, Notice(f"{text}.", "good"))
