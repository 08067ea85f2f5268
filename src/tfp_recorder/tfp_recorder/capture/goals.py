"""Which goal the operator is asked for in each take."""

from __future__ import annotations

from tfp_core.config import TaskConfig
from tfp_core.config.goals import Goal, check_goal, draw_goal, parse_goal

_DIGITS = 3  # of a range: 7.5 of 2 to 30 s, which a person can read at a glance


class GoalDraws:
    """Spreads a session's takes evenly over the ranges, going on from the takes that it has."""

    def __init__(self, config: TaskConfig, fixed: str, takes: int) -> None:
        self._ranges = config.goals
        self._fixed = parse_goal(fixed)
        check_goal(self._fixed, config.goals, f"the task '{config.name}'")
        self._count = takes

    @property
    def next(self) -> Goal:
        return draw_goal(self._ranges, self._count, self._fixed, _DIGITS)

    def advance(self) -> None:
        """Call after a success. A take that failed or was discarded is asked for again."""
        self._count += 1
