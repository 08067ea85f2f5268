"""The scripted operator of tea steeping."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from tfp_sim.correction import Corrector
from tfp_sim.scenes.immersion import CLEAR_M, TOUCHING_M
from tfp_sim.scenes.tea_set import BALL_RADIUS_M, CUP_RADIUS_M, STEM_M, TEA_LEVEL_M
from tfp_sim.script import Script, time_to_cover_s

if TYPE_CHECKING:
    from tfp_sim.scenes.tea import TeaSteeping

# The heights of the ball's centre, and the length of a dip, which the demonstrator shares.
HOVER_M = 0.15
STEEP_M = 0.047
DIP_S = 1.1
WET_S = time_to_cover_s((TOUCHING_M - STEEP_M) / (HOVER_M - STEEP_M), DIP_S)  # of each dip

_OFF_COURSE_M = 0.015  # from the straight way to the cup, and then from its centre
_AT_THE_WALL_M = CUP_RADIUS_M - BALL_RADIUS_M
_DESCENDING_M = HOVER_M - 0.01
_LIFTING_M = 0.01  # above the lowest so far
_LIFT_DUE_S = (0.1, 0.5)  # what may be left of the hold once the ball is that far up
_LATEST_DIP_S = 5.0
_PATIENCE_S = 1.0  # to get under the tea, and to get clear of the cup
_LAG_S = 0.08  # from the script to the arm
_SPEED_M_S = 0.12
_REST_S = 1.2


class TeaCorrector(Corrector):
    """Mends an approach and hands back in the tea. Called on again, it finishes the task."""

    def __init__(self, scene: TeaSteeping) -> None:
        self._scene = scene
        self._start = scene.ball[:2].copy()
        self._lowest_m = np.inf

    def strayed(self) -> str:
        scene = self._scene
        events = scene.outcome().events
        height_m = scene.ball[2]
        self._lowest_m = min(self._lowest_m, height_m)
        if scene.loosened() > 0.5:
            return "the grip is loosening"
        if "left_tea" in events:
            stuck = height_m < CLEAR_M and scene.time_s - events["left_tea"] > _PATIENCE_S
            return "the infuser is not lifted clear" if stuck else ""
        if height_m < _DESCENDING_M and self._off_centre_m() > _OFF_COURSE_M:
            return "the infuser is off the cup's centre"
        if "entered_tea" in events:
            return self._mistimed(scene.time_s - events["entered_tea"])
        if self._off_course_m() > _OFF_COURSE_M:
            return "the infuser is not heading for the cup"
        return "the approach has stalled" if scene.time_s > _LATEST_DIP_S else ""

    def _off_centre_m(self) -> float:
        return float(np.linalg.norm(self._scene.ball[:2] - self._scene.cup[:2]))

    def _off_course_m(self) -> float:
        way = self._scene.cup[:2] - self._start
        gone = self._scene.ball[:2] - self._start
        share = np.clip(gone @ way / max(way @ way, 1e-9), 0, 1)
        return float(np.linalg.norm(gone - share * way))

    def _mistimed(self, wet_s: float) -> str:
        left_s = self._scene.holds_s[0] - wet_s
        if self._lowest_m > TEA_LEVEL_M - _LIFTING_M and wet_s > _PATIENCE_S:
            return "the infuser is not deep enough"
        if self._scene.ball[2] > self._lowest_m + _LIFTING_M:
            return "the lift is early" if left_s > _LIFT_DUE_S[1] else ""
        return "the lift is late" if left_s < _LIFT_DUE_S[0] else ""

    def _over_cup(self, height_m: float) -> NDArray[np.float64]:
        return np.append(self._scene.cup[:2], height_m + STEM_M)

    def _go(self, script: Script, goal: NDArray[np.float64]) -> None:
        """In joint space, which also sets the tool upright and restores the grip."""
        distance_m = float(np.linalg.norm(goal - script.tool))
        script.move(self._scene.pose_at(goal), 0.3 + distance_m / _SPEED_M_S)

    def correct(self, script: Script) -> None:
        scene = self._scene
        events = scene.outcome().events
        above = self._over_cup(HOVER_M)
        inside = self._over_cup(STEEP_M)
        if "entered_tea" not in events:
            if scene.ball[2] < CLEAR_M and self._off_centre_m() > _AT_THE_WALL_M:
                self._go(script, np.append(script.tool[:2], above[2]))
            self._go(script, above)
            script.move_straight(inside, DIP_S)
            script.wait(min(0.3, max(0, scene.holds_s[0] - 2 * WET_S)))
            return
        lift_s = events["entered_tea"] + scene.holds_s[0] - WET_S - _LAG_S - scene.time_s
        if "left_tea" not in events and lift_s > 0.2:
            script.move(scene.pose_at(inside), min(lift_s, 0.5))
            script.wait(lift_s - script.time_s)
        script.move(scene.pose_at(above), DIP_S if lift_s > 0 else 0.7 * DIP_S)
        script.wait(_REST_S)
