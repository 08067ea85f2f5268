"""When an episode must end, and why."""

from __future__ import annotations

from dataclasses import dataclass

from tfp_core.sensing.stamps import FUTURE_TOLERANCE_NS, to_s


@dataclass(frozen=True)
class Ending:
    """`reason` is one of the constants of the RunEpisode result."""

    reason: str
    detail: str = ""


class EpisodeWatch:
    """Judges duration and rewinds on the node's clock, and silence on the steady one."""

    def __init__(
        self, max_duration_s: float, silence_limit_s: float, startup_limit_s: float, steady_s: float
    ) -> None:
        self._max_duration_s = max_duration_s
        self._silence_limit_s = silence_limit_s
        self._deadline_s = steady_s + startup_limit_s
        self._start_ns = self._now_ns = self._newest_ns = 0

    @property
    def elapsed_s(self) -> float:
        return to_s(self._now_ns - self._start_ns)

    def check(
        self, now_ns: int, steady_s: float, newest_ns: int | None, taken_over: bool = False
    ) -> Ending | None:
        """`newest_ns` is the stamp of the newest usable observation, if there has been one.

        A person needs longer than a policy, so time that is `taken_over` is added to the limit.
        """
        if now_ns < self._now_ns - FUTURE_TOLERANCE_NS:
            return Ending(
                "clock_rewound", f"The clock went back {to_s(self._now_ns - now_ns):.2f} s."
            )
        # A simulated clock reads zero until /clock arrives, which is no time to count from.
        self._start_ns = self._start_ns or now_ns
        if taken_over and self._now_ns:
            self._max_duration_s += to_s(max(now_ns - self._now_ns, 0))
        self._now_ns = max(now_ns, self._now_ns)
        if newest_ns is not None and newest_ns > self._newest_ns:
            self._newest_ns = newest_ns
            self._deadline_s = steady_s + self._silence_limit_s
        if self.elapsed_s >= self._max_duration_s:
            return Ending("max_duration", f"Reached {self._max_duration_s:g} s.")
        if steady_s >= self._deadline_s:
            return Ending("no_observations")
        return None
