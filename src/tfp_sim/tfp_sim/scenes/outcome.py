"""A scene's verdict."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Outcome:
    """What has happened since the reset. Once `done`, it no longer changes."""

    done: bool = False
    success: bool = False
    reason: str = ""
    events: Mapping[str, float] = field(default_factory=dict)  # seconds since the reset
    quantities: Mapping[str, float | None] = field(default_factory=dict)  # None until measured
    lost: str = ""  # why it can no longer succeed, while it runs on to measure how late it is
    # By quantity, the events that start and end it.
    spans: Mapping[str, tuple[str, str]] = field(default_factory=dict, compare=False, repr=False)
