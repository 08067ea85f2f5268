"""The rule of tea steeping: one immersion of the right length, then lifted clear."""

from __future__ import annotations

from tfp_sim.scenes.judge import Judge
from tfp_sim.scenes.tea_set import BALL_RADIUS_M, CUP_RADIUS_M, RIM_M, TEA_LEVEL_M

STEEP_S = 3.0
TOLERANCE_S = 0.5
TIMEOUT_S = 15.0

# Heights of the ball's centre.
TOUCHING_M = TEA_LEVEL_M + BALL_RADIUS_M
CLEAR_M = RIM_M + BALL_RADIUS_M + 0.01
_STAY_CLEAR_S = 0.5


class ImmersionJudge(Judge):
    """Times the infuser from touching the tea to leaving it, given samples of where its ball is."""

    def __init__(
        self,
        timeout_s: float = TIMEOUT_S,
        bounds_s: tuple[float, float] = (STEEP_S - TOLERANCE_S, STEEP_S + TOLERANCE_S),
    ) -> None:
        super().__init__(timeout_s, immersion=("entered_tea", "left_tea"))
        self._bounds_s = bounds_s
        self._last: tuple[float, float] | None = None  # time and height
        self._steeped = False
        self._clear_since_s: float | None = None

    def observe(self, time_s: float, off_centre_m: float, height_m: float) -> None:
        """Take the ball's distance from the cup's axis and its height above the table."""
        if self._verdict:
            return
        wet = off_centre_m < CUP_RADIUS_M and height_m < TOUCHING_M
        if "left_tea" in self._events:
            self._watch_lift(time_s, height_m, wet)
        elif wet:
            self._events.setdefault("entered_tea", self._crossing_s(time_s, height_m))
            self._steeped |= height_m < TEA_LEVEL_M
        elif "entered_tea" in self._events:
            self._events["left_tea"] = self._crossing_s(time_s, height_m)
            self._judge_immersion()
        self._last = (time_s, height_m)
        self._check_time(time_s)

    def _crossing_s(self, time_s: float, height_m: float) -> float:
        if self._last is None or (self._last[1] < TOUCHING_M) == (height_m < TOUCHING_M):
            return time_s
        last_s, last_m = self._last
        return last_s + (time_s - last_s) * (TOUCHING_M - last_m) / (height_m - last_m)

    def _judge_immersion(self) -> None:
        # An overlong immersion is judged only now, so that its length is known.
        self._require_length("immersion", self._bounds_s)
        if not self._steeped:
            self.fail("the infuser was never half under the tea")

    def _watch_lift(self, time_s: float, height_m: float, wet: bool) -> None:
        if wet:
            self._events["entered_again"] = self._crossing_s(time_s, height_m)
            self.fail("the infuser went in a second time")
        elif height_m < CLEAR_M:
            self._clear_since_s = None
        elif self._clear_since_s is None:
            self._clear_since_s = time_s
        elif time_s - self._clear_since_s >= _STAY_CLEAR_S:
            self._events["clear"] = self._clear_since_s
            self._succeed("steeped and lifted clear")

    def _unfinished(self) -> str:
        if "left_tea" in self._events:
            return "the infuser was not lifted clear"
        if "entered_tea" in self._events:
            return "the infuser is still in the tea"
        return "the infuser never reached the tea"
