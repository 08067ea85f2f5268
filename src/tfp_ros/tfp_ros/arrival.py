"""One message as it came off the wire."""

from __future__ import annotations

from typing import NamedTuple


class Arrival(NamedTuple):
    """`log_ns` is the node's clock when the middleware received it; `data` is its CDR form."""

    topic: str
    log_ns: int
    data: bytes
    # Messages of this topic that were lost in transport just before this one.
    lost_before: int = 0
