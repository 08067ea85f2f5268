"""What one take was asked for: its goal, and the holds that it is judged by."""

from __future__ import annotations

import math

from tfp_core.bags.annotations import Annotations
from tfp_core.bags.take import TakeInfo
from tfp_core.config import TaskConfig
from tfp_core.config.goals import Goal, check_goal
from tfp_core.errors import TfpError

_DEFAULT_TOLERANCE_S = 0.5


def take_goal(
    take: TakeInfo | None, annotations: Annotations | None, config: TaskConfig | None
) -> dict[str, float]:
    """The annotated values over the recorded ones. With a config, only those of its goals."""
    goal = {**(take.goal if take else {}), **(annotations.goal if annotations else {})}
    if config is None:
        return goal
    if take and not take.hold_goals and len(take.holds_s) == len(config.holds_s):
        # A take of a fixed hold was asked for that length.
        pairs = zip(config.holds_s, take.holds_s, strict=True)
        goal = {hold: hold_s for hold, hold_s in pairs if isinstance(hold, str)} | goal
    return {name: goal[name] for name in config.goals if name in goal}


def asked_holds(take: TakeInfo | None, config: TaskConfig | None) -> tuple[float | str, ...]:
    """Each hold's seconds or the name of its goal: the config's, else the take's own."""
    if config is not None:
        return config.holds_s
    return tuple(take.timing_settings()["holds_s"]) if take else ()


def task_holds(
    take: TakeInfo | None, config: TaskConfig | None, annotations: Annotations | None = None
) -> tuple[tuple[float, ...], float]:
    """The holds that the take was asked for, and their tolerance. NaN where it lacks the goal."""
    goal = take_goal(take, annotations, config)
    holds_s = tuple(
        goal.get(hold, math.nan) if isinstance(hold, str) else hold
        for hold in asked_holds(take, config)
    )
    task = config or take
    return holds_s, task.hold_tolerance_s if task else _DEFAULT_TOLERANCE_S


def check_take_goal(
    goal: Goal, take: TakeInfo | None, config: TaskConfig | None, whole: bool = True
) -> None:
    """Refuse a goal that does not fit the config's ranges, or else the take's own."""
    if config is not None:
        check_goal(goal, config.goals, f"the task '{config.name}'", whole)
    elif take is not None:
        check_goal(goal, take.goal_ranges, f"the task '{take.task}'", whole)
    elif goal:
        raise TfpError("It does not name its task, so its goals are unknown. Give --task.")


def goal_problem(goal: Goal, take: TakeInfo | None, config: TaskConfig | None) -> str:
    """Why a policy cannot learn from a take with this goal, or ""."""
    if not (config.goals if config else take and take.goal_ranges):
        return ""
    try:
        own = {name: goal[name] for name in take.goal_ranges if name in goal} if take else {}
        check_take_goal(goal if config else own, take, config)
    except TfpError as error:
        cause = str(error).partition(". ")[0]
        return f"{cause[0].lower()}{cause[1:]}; `tfp annotate --goal` or `--as-held` sets it"
    return ""
