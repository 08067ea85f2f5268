"""Capture times that have been checked against arrival."""

from __future__ import annotations

from collections import Counter, deque
from statistics import median_low

from tfp_core.sensing.stamps import to_ns

_CLOCK_FIT_ERROR_NS = 5_000_000  # How far after its arrival a sound capture time may lie.


class Stamper:
    """Gives one camera's frames increasing stamps, whatever its clock does.

    A capture time is used if it lies shortly before arrival. Otherwise the stamp is the arrival
    less the usual age, so that neither a glitch nor the recovery from it shows as a jump.
    """

    def __init__(self, max_age_s: float, offset_s: float = 0.0) -> None:
        self.counts: Counter[str] = Counter()
        self._max_age_ns = to_ns(max_age_s)
        self._offset_ns = to_ns(offset_s)
        self._ages_ns: deque[int] = deque(maxlen=31)
        self._capture_ns: int | None = None
        self._arrival_ns = self._stamp_ns = 0

    @property
    def usual_age_ns(self) -> int:
        """Time from capture to arrival; 0 until a capture time has been believed."""
        return median_low(self._ages_ns) if self._ages_ns else 0

    def stamp(self, capture_ns: int | None, arrival_ns: int) -> int | None:
        """The frame's stamp, or None if it is to be dropped. `counts` says which rule applied."""
        if arrival_ns < self._arrival_ns:
            # The host's clock was set back. Waiting for it to catch up could take hours.
            self.counts["clock_steps"] += 1
            self._stamp_ns = 0
        self._arrival_ns = arrival_ns
        if capture_ns is not None and capture_ns == self._capture_ns:
            self.counts["repeated"] += 1
            return None
        self._capture_ns = capture_ns

        if capture_ns is not None and self._believable(capture_ns, arrival_ns):
            stamp_ns = min(capture_ns, arrival_ns)
            rule = "captured"
            self._ages_ns.append(arrival_ns - stamp_ns)
        else:
            stamp_ns = arrival_ns - self.usual_age_ns
            rule = "no_capture_time" if capture_ns is None else "wrong_capture_time"
        if stamp_ns <= self._stamp_ns:
            self.counts["out_of_order"] += 1
            return None
        self.counts[rule] += 1
        self._stamp_ns = stamp_ns
        return stamp_ns + self._offset_ns

    def _believable(self, capture_ns: int, arrival_ns: int) -> bool:
        return -_CLOCK_FIT_ERROR_NS <= arrival_ns - capture_ns <= self._max_age_ns
