"""Plausible ranges for guards. One that was typed in a smaller unit would be as good as off."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

from pydantic import GetCoreSchemaHandler
from pydantic_core import CoreSchema, core_schema

# For each unit, the one that people type in its place, and the size of that.
_MISTAKEN_FOR = {
    "seconds": ("milliseconds", 1e-3),
    "radians": ("degrees", math.pi / 180),
    "metres": ("millimetres", 1e-3),
}


@dataclass(frozen=True)
class Within:
    """Bounds a number, as in `Annotated[float, Within(0.01, 10, "seconds")]`."""

    lowest: float
    highest: float
    unit: str

    def __str__(self) -> str:
        return f"{self.lowest:g} to {self.highest:g} {self.unit}"

    def check(self, value: float) -> float:
        """Return `value`, or raise a ValueError that names the unit."""
        if self.lowest <= value <= self.highest:
            return value
        message = f"must be {self}, but got {value:g}"
        base, _, rate = self.unit.partition(" ")
        other, size = _MISTAKEN_FOR.get(base, ("", 1.0))
        if self.lowest <= value * size <= self.highest:
            message += f" (if that is in {f'{other} {rate}'.strip()}, write {value * size:.3g})"
        raise ValueError(message)

    def __get_pydantic_core_schema__(self, kind: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        return core_schema.no_info_after_validator_function(self.check, handler(kind))
