"""What a task's config asks of its scene, and what a scene can honour."""

from __future__ import annotations

from dataclasses import dataclass

from pydantic import JsonValue, PositiveFloat

from tfp_core.bags.take import hold_goals, holds_under
from tfp_core.config import Section, TaskConfig
from tfp_core.config.goals import Goal, check_goal, draw_goal
from tfp_core.errors import TfpError


class SceneSettings(Section):
    """A setting that is left out keeps the scene's own value."""

    holds_s: tuple[PositiveFloat, ...] = ()
    hold_tolerance_s: PositiveFloat | None = None
    timeout_s: PositiveFloat | None = None
    options: dict[str, JsonValue] = {}  # noqa: RUF012
    goal: dict[str, float] = {}  # noqa: RUF012 (this episode's)
    goal_ranges: dict[str, tuple[float, float]] = {}  # noqa: RUF012
    hold_goals: tuple[str, ...] = ()  # for each of `holds_s`, the goal that sets it, or ""

    @classmethod
    def of(cls, task: TaskConfig, goal: Goal | None = None) -> SceneSettings:
        """For one episode. A goal that is not given is at its highest."""
        return cls(
            goal={**{name: bounds[1] for name, bounds in task.goals.items()}, **(goal or {})},
            goal_ranges=task.goals,
            hold_goals=hold_goals(task) if task.hold_goals else (),
            holds_s=task.holds_for(goal),
            hold_tolerance_s=task.hold_tolerance_s if task.holds_s else None,
            timeout_s=task.max_duration_s,
            options=task.scene_options,
        )

    def for_seed(self, seed: int, given: Goal) -> SceneSettings:
        """For another episode, whose goals follow from `seed` unless they are given."""
        check_goal(given, self.goal_ranges, "the simulated task")
        goal = draw_goal(self.goal_ranges, seed, given)
        holds_s = holds_under(goal, self.holds_s, self.hold_goals)
        return self.model_copy(update={"goal": goal, "holds_s": holds_s})


@dataclass(frozen=True)
class TimingLimits:
    """What a scene's careful demonstrator can do, in seconds."""

    shortest_holds_s: tuple[float, ...] = ()
    finest_tolerance_s: float = 0.05
    moving_s: float = 0.0  # the longest that it needs besides the holds

    def check(self, settings: SceneSettings, own_holds_s: tuple[float, ...]) -> None:
        holds_s = settings.holds_s or own_holds_s
        if len(holds_s) != len(own_holds_s):
            raise TfpError(
                f"holds_s is {list(holds_s)}, but the scene times {len(own_holds_s)} interval(s), "
                f"by default {list(own_holds_s)}."
            )
        if any(s < least_s for s, least_s in zip(holds_s, self.shortest_holds_s, strict=False)):
            raise TfpError(
                f"holds_s is {list(holds_s)}, but the scene's moves take too long for that. "
                f"Give at least {list(self.shortest_holds_s)}."
            )
        tolerance_s = settings.hold_tolerance_s
        if tolerance_s and holds_s and not self.finest_tolerance_s <= tolerance_s < min(holds_s):
            raise TfpError(
                f"hold_tolerance_s is {tolerance_s:g}. Give at least {self.finest_tolerance_s:g}, "
                "and less than the shortest of holds_s."
            )
        needed_s = sum(holds_s) + self.moving_s
        if settings.timeout_s is not None and settings.timeout_s < needed_s - 1e-9:
            raise TfpError(
                f"max_duration_s is {settings.timeout_s:g}, but with holds_s {list(holds_s)} the "
                f"scene needs up to {needed_s:g} s. Give at least that."
            )
