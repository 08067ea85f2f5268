"""Where the arm is, in words, from the values of `teleop/status`."""

from __future__ import annotations

import math
from collections.abc import Mapping


def quantity(teleop: Mapping[str, str], name: str) -> str:
    """A joint's position for people, or nothing if teleoperation gives none."""
    if f"{name}_m" in teleop:
        return f"{1000 * float(teleop[f'{name}_m']):.0f} mm"
    if f"{name}_rad" in teleop:
        return f"{math.degrees(float(teleop[f'{name}_rad'])):.0f}°"
    return ""


def tool_mm(teleop: Mapping[str, str]) -> dict[str, int]:
    """By axis. Empty if teleoperation gives no position."""
    metres = teleop.get("tool_m", "").split()
    return {axis: round(1000 * float(value)) for axis, value in zip("xyz", metres, strict=False)}
