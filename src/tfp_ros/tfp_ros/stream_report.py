"""The health of one recorded stream, which the recorder judges and the console shows."""

from __future__ import annotations

from typing import NamedTuple


class StreamReport(NamedTuple):
    """One stream now. The rate comes from its stamps, the age from the steady clock."""

    topic: str
    rate_hz: float
    age_s: float | None
    lost: int
    warnings: dict[str, str]
