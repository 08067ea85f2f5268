"""Makes the feedback of continuous joints continuous, where the robot wraps it at a half turn."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from tfp_core.arm import Arm
from tfp_driver.links.base import Condition, Feedback


class Unwrapper:
    """Takes each reading to be within half a turn of the one before."""

    def __init__(self, arm: Arm) -> None:
        self._continuous = np.array([kind == "continuous" for kind in arm.kinds])
        self._read: Feedback | None = None
        self._unwrapped: Feedback | None = None

    def unwrap(self, condition: Condition, afresh: bool) -> Condition:
        """`afresh` drops the turns counted so far, so that commands start at the robot's value."""
        read = condition.feedback
        if read is None or not self._continuous.any():
            return condition
        if read is not self._read:
            last = self._unwrapped
            self._read = read
            self._unwrapped = read
            if last is not None and not afresh and not read.is_reset_from(last):
                turns = np.round((last.position - read.position) / (2 * np.pi)) * self._continuous
                self._unwrapped = replace(read, position=read.position + 2 * np.pi * turns)
        return replace(condition, feedback=self._unwrapped)
