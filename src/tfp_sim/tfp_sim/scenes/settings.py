"""What a task's config asks of its scene."""

from __future__ import annotations

from pydantic import JsonValue, PositiveFloat

from tfp_core.config import Section, TaskConfig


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
        )
