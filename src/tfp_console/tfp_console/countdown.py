"""The timer that a marker starts, since nobody can count three seconds unaided."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from tfp_core.sensing.stamps import to_s


class HoldProgress(NamedTuple):
    """`target_s` is None for a hold that the task does not have."""

    number: int
    elapsed_s: float
    target_s: float | None
    ended: bool

    @property
    def due(self) -> bool:
        return not self.ended and self.target_s is not None and self.elapsed_s >= self.target_s


def hold_progress(
    markers_ns: Sequence[int], holds_s: Sequence[float], now_ns: int
) -> HoldProgress | None:
    """Markers take turns to start a hold and to end it, which is how `tfp inspect` reads them."""
    if not markers_ns:
        return None
    index = (len(markers_ns) - 1) // 2
    ended = len(markers_ns) % 2 == 0
    elapsed_s = to_s((markers_ns[-1] if ended else now_ns) - markers_ns[2 * index])
    target_s = holds_s[index] if index < len(holds_s) else None
    return HoldProgress(index + 1, elapsed_s, target_s, ended)
