"""Sharing the arm with a running policy."""

from __future__ import annotations

import math
from collections.abc import Callable

from tfp_recorder.teleop.controls import Control, Joints

_ASK_AGAIN_S = 0.5


class SharedControl:
    """Holds the operator's targets back until the driver has stopped the policy's motion.

    They then start from where the arm came to rest, wherever it was when the operator engaged.
    `take_over` asks the driver for the arm.
    """

    def __init__(self, take_over: Callable[[], object]) -> None:
        self.owner = ""  # "policy", "operator", or nothing between episodes
        self._take_over = take_over
        self._braking = False
        self._waited = False
        self._must_let_go = False
        self._asked_s = -math.inf

    def hear(self, owner: str, braking: bool) -> None:
        """From the driver's status. `braking`: the arm still moves, at nobody's command."""
        if owner != self.owner:
            # Or a clutch that is still engaged would undo a hand-back at once.
            self._must_let_go |= owner != "operator"
            self._asked_s = -math.inf
        self._braking = owner == "operator" and braking
        self.owner = owner

    def step(
        self, control: Control, commanded: Joints | None, dt_s: float, now_s: float
    ) -> Joints | None:
        """As `Control.step`."""
        if commanded is None or self._must_let_go:
            self._must_let_go = False
            return control.step(None, dt_s, now_s)
        waiting = self.owner == "policy" or self._braking
        if control.engaged and (waiting or self._waited):
            control.rebase(commanded)
        self._waited = waiting
        target = control.step(commanded, 0.0 if waiting else dt_s, now_s)
        if control.engaged and self.owner == "policy" and now_s - self._asked_s > _ASK_AGAIN_S:
            self._asked_s = now_s
            self._take_over()
        return None if waiting else target
