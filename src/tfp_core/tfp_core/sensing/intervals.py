"""When to query, and the interval that each query hands to the memory."""

from __future__ import annotations

from collections.abc import Iterable

from tfp_core.sensing.stamps import to_ns, to_s

FIRST_INTERVAL_S = 0.1

# A frame this much short of a whole period is due, so that a 10 Hz camera whose stamps wobble is
# not halved to 5 Hz.
_DUE_FRACTION = 0.85


def interval_s(previous_ns: int | None, stamp_ns: int) -> float:
    """Δ for the observation at `stamp_ns`, given the last one that the memory took."""
    if previous_ns is None:
        return FIRST_INTERVAL_S
    if stamp_ns <= previous_ns:
        raise ValueError(f"stamp {stamp_ns} ns is not after the previous one, {previous_ns} ns")
    return to_s(stamp_ns - previous_ns)


def next_due_ns(previous_ns: int, period_s: float) -> int:
    """The earliest stamp that the query after `previous_ns` may have."""
    return previous_ns + max(1, to_ns(period_s * _DUE_FRACTION))


def pick_queries(stamps_ns: Iterable[int], period_s: float) -> list[int]:
    """Indices of the frames that a policy which keeps up would query."""
    picked, due_ns = [], 0
    for index, stamp_ns in enumerate(stamps_ns):
        if stamp_ns >= due_ns:
            picked.append(index)
            due_ns = next_due_ns(int(stamp_ns), period_s)
    return picked
