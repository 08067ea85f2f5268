"""Goal values: the numbers that one episode is asked for, such as the length of its hold."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Mapping
from typing import Annotated, Any

from pydantic import AfterValidator, PlainValidator

from tfp_core.errors import TfpError, printable, suggest

MAX_GOALS = 16

Goal = Mapping[str, float]
Ranges = Mapping[str, tuple[float, float]]

_NAME = re.compile(r"[A-Za-z_]\w{0,99}", re.ASCII)
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)
# The fractions of these numbers' roots are steps that never fall into line with one another.
_STEPS = (1.25, 2, 3, 7, 11, 13, 17, 19, 23, 29, 31, 41, 43, 47, 53, 59)
_WHOLE = 2**64


def _goal_name(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise ValueError(f"'{name}' must start with a letter, and hold only letters, digits and _")
    return name


def _rising(bounds: tuple[float, float]) -> tuple[float, float]:
    if not 0 < bounds[1] - bounds[0] < 1e12:
        raise ValueError(f"{list(bounds)} must be [lowest, highest], which differ by under 1e12")
    return bounds


def _hold(given: Any) -> float | str:
    if isinstance(given, str) and _NAME.fullmatch(given):
        return given
    try:
        seconds = float(given)
    except (TypeError, ValueError, OverflowError):
        seconds = math.nan
    if not 0 < seconds < math.inf:
        raise ValueError(f"must be seconds, greater than 0, or a goal's name, but got {given!r}")
    return seconds


GoalName = Annotated[str, AfterValidator(_goal_name)]
GoalRange = Annotated[tuple[float, float], AfterValidator(_rising)]
Hold = Annotated[float | str, PlainValidator(_hold)]


def read_goal(pairs: Iterable[tuple[str, str]]) -> dict[str, float]:
    """Values from their names and their text."""
    goal: dict[str, float] = {}
    for name, text in ((name.strip(), text.strip()) for name, text in pairs):
        if not _NUMBER.fullmatch(text) or not math.isfinite(value := float(text)):
            raise TfpError(
                printable(f"The goal {name} is '{text}'. Give a number alone, as in {name}=7.5.")
            )
        if goal.setdefault(name, value) != value:
            raise TfpError(printable(f"The goal {name} is given twice. Give it one value."))
    return goal


def parse_goal(*texts: str) -> dict[str, float]:
    """Read any number of texts such as "hold_s=7.5" or "hold_s=7.5, depth_m=0.02"."""
    pairs = []
    for text in texts:
        for part in filter(None, re.split(r"[\s,;]+", re.sub(r"\s*=\s*", "=", text))):
            name, equals, value = part.partition("=")
            if not (name and equals):
                raise TfpError(
                    printable(f"'{text}' is not a goal. Give NAME=NUMBER, as in hold_s=7.5.")
                )
            pairs.append((name, value))
    return read_goal(pairs)


def format_goal(goal: Goal) -> str:
    """The text that `parse_goal` reads back."""
    return ", ".join(f"{name}={value:.12g}" for name, value in goal.items())


def check_goal(goal: Goal, ranges: Ranges, whose: str, whole: bool = False) -> None:
    """Refuse an unknown name, a value out of range, and if it must be `whole`, a missing one.

    `whose` names the owner of the ranges in the message, as in "the task 'tea'".
    """
    for name, value in goal.items():
        if name not in ranges:
            hint = suggest(name, ranges) if ranges else "A task's config declares them in `goals`."
            raise TfpError(printable(f"There is no goal '{name}' in {whose}. {hint}"))
        lowest, highest = ranges[name]
        if not lowest <= value <= highest:
            raise TfpError(
                f"The goal {name}={value:.12g} is outside the range of {whose}. "
                f"Give {lowest:.12g} to {highest:.12g}."
            )
    for name, (lowest, highest) in ranges.items() if whole else ():
        if name not in goal:
            raise TfpError(
                f"The goal {name} is missing, which {whose} needs. "
                f"Give {lowest:.12g} to {highest:.12g}."
            )


def draw_goal(ranges: Ranges, seed: int, given: Goal | None = None, digits: int = 5) -> Goal:
    """`given`, with a value for every other goal, rounded to `digits` digits of its range.

    Consecutive seeds cover each range evenly, so that a few takes leave no part of it out.
    """
    goal = {}
    for step, (name, (lowest, highest)) in zip(_STEPS, ranges.items(), strict=False):
        stride = int((math.sqrt(step) + 0.5) % 1 * _WHOLE)  # the first is the golden ratio's
        share = (seed * stride + _WHOLE // 2) % _WHOLE / _WHOLE
        places = digits - 1 - math.floor(math.log10(highest - lowest or 1))
        goal[name] = min(max(round(lowest + share * (highest - lowest), places), lowest), highest)
    return {**goal, **(given or {})}
