"""What the tasks that carry things between mats share: when a thing is lifted, and how they end."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from tfp_sim.scenes.judge import Judge

MAT_RADIUS_M = 0.04
LIFTED_M = 0.015
WITHDRAWN_M = 0.16

_STAY_AWAY_S = 1.0
_OFF_CENTRE_M = 0.008


def is_lifted(lift_m: float) -> bool:
    return lift_m > LIFTED_M


def mat_under(x_m: float, y_m: float, mats: NDArray[np.float64]) -> int | None:
    """The index of the mat that a point is over, given their centres (N, 2)."""
    near = [math.hypot(x_m - a, y_m - b) < MAT_RADIUS_M for a, b in mats.tolist()]
    return near.index(True) if any(near) else None


def spot_on(mat: NDArray[np.float64], rng: np.random.Generator) -> NDArray[np.float64]:
    """A place near a mat's centre."""
    return mat + rng.uniform(-_OFF_CENTRE_M, _OFF_CENTRE_M, 2)


class HandlingJudge(Judge):
    """The task ends when the arm, with its work done, has stayed high above the table."""

    _away_since_s: float | None = None

    def _withdrew(self, time_s: float, work_done: bool, tool_height_m: float) -> bool:
        """Give it every sample. Once it is true, the event `withdrawn` is set."""
        if not work_done or tool_height_m < WITHDRAWN_M:
            self._away_since_s = None
        elif self._away_since_s is None:
            self._away_since_s = time_s
        elif time_s - self._away_since_s >= _STAY_AWAY_S:
            self._events["withdrawn"] = self._away_since_s
            return True
        return False
