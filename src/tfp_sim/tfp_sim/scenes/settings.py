"""What a task's config asks of its scene, and what a scene can honour."""

from __future__ import annotations

from dataclasses import dataclass

from pydantic import JsonValue, PositiveFloat

from tfp_core.config import Section, TaskConfig
from tfp_core.errors import TfpError


class SceneSettings(Section):
    """A setting that is left out keeps the scene's own value."""

    holds_s: tuple[PositiveFloat, ...] = ()
    hold_tolerance_s: PositiveFloat | None = None
    timeout_s: PositiveFloat | None = None
    options: dict[str, JsonValue] = {}  # noqa: RUF012

    @classmethod
    def of(cls, task: TaskConfig) -> SceneSettings:
        return cls(
            holds_s=task.holds_s,
            hold_tolerance_s=task.hold_tolerance_s if task.holds_s else None,
            timeout_s=task.max_duration_s,
            options=task.scene_options,
        )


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
