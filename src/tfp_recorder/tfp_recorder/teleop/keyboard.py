"""Jogging with keys. A terminal reports only presses, and a browser also reports releases."""

from __future__ import annotations

import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

# Key to the axis of a deflection, and its direction.
# fmt: off
JOG_KEYS = {
    "w": (0, 1), "s": (0, -1), "up": (0, 1), "down": (0, -1),
    "a": (1, 1), "d": (1, -1), "left": (1, 1), "right": (1, -1),
    "r": (2, 1), "f": (2, -1),
    "o": (3, 1), "u": (3, -1), "k": (4, 1), "i": (4, -1), "j": (5, 1), "l": (5, -1),
    "]": (6, 1), "[": (6, -1),
}
# fmt: on
# Key to a fraction of the top speed.
SPEED_KEYS = {"1": 0.2, "2": 0.5, "3": 1.0}
CLUTCH_KEY = "c"
MODE_KEY = "t"
NEXT_KEY = "n"
TAKE_OVER_KEY = "g"
HAND_BACK_KEY = "p"

# One press is worth this long at the chosen speed, which outlasts the gap between key repeats.
_PRESS_S = 1 / 15
_MOST_PRESSES = 2
# The console repeats the held keys at 25 Hz.
_HELD_SILENCE_S = 0.25


class KeyJog:
    """Each press buys one step, and at most two are kept.

    That is the dead-man control: when the key is let go or the connection stalls, the tool stops
    within two steps, and a burst of delayed presses cannot send it further.
    """

    def __init__(self, axes: int) -> None:
        self.speed = SPEED_KEYS["2"]
        self._owed_s = np.zeros(axes)

    def press(self, key: str) -> None:
        if key in SPEED_KEYS:
            self.speed = SPEED_KEYS[key]
        elif key in JOG_KEYS:
            axis, direction = JOG_KEYS[key]
            owed_s = max(self._owed_s[axis] * direction, 0.0)
            self._owed_s[axis] = direction * min(owed_s + _PRESS_S, _MOST_PRESSES * _PRESS_S)

    @property
    def pending(self) -> bool:
        return bool(self._owed_s.any())

    def clear(self) -> None:
        self._owed_s[:] = 0

    def deflection(self, dt_s: float) -> NDArray[np.float64]:
        """The mean fractions of the top speeds over the next `dt_s`, which must be positive."""
        paid_s = np.clip(self._owed_s, -dt_s, dt_s)
        self._owed_s -= paid_s
        return self.speed * paid_s / dt_s


class HeldKeys:
    """The jog keys that are down, which count as let go when their reports stop."""

    def __init__(self, axes: int) -> None:
        self._axes = axes
        self._down: set[str] = set()
        self._new: set[str] = set()  # so that a tap between two steps still moves the tool
        self._spent: set[str] = set()
        self._heard_s = -math.inf

    def update(self, keys: Iterable[str], now_s: float) -> None:
        down = JOG_KEYS.keys() & set(keys)
        self._spent &= down
        self._new |= down - self._down
        self._down = down
        self._heard_s = now_s

    def clear(self) -> None:
        """A key that is down now must be let go before it counts again."""
        self._spent = set(self._down)
        self._new.clear()

    def take_directions(self, now_s: float) -> NDArray[np.float64]:
        """For the next step, 1, 0 or -1 on each axis."""
        directions = np.zeros(self._axes)
        if now_s - self._heard_s <= _HELD_SILENCE_S:
            for axis, direction in {JOG_KEYS[k] for k in (self._down - self._spent) | self._new}:
                directions[axis] += direction
        self._new.clear()
        return directions
