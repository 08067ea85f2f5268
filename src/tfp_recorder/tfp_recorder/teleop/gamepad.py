"""What a gamepad's sticks and buttons mean, whether they come as `Joy` or from the device."""

from __future__ import annotations

import math
from collections.abc import Container, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tfp_recorder.teleop.keyboard import MODE_KEY, NEXT_KEY

_DEAD_ZONE = 0.15
# `joy_node` repeats its state at 20 Hz.
_SILENCE_S = 0.3
# A shorter `Joy` comes from a program that leaves out what it does not press.
_FEWEST_PAD_BUTTONS = 10


@dataclass(frozen=True)
class Layout:
    """Indices into `Joy`. Buttons have their Xbox names; `ls` and `rs` are the sticks' clicks."""

    sticks: tuple[int, int, int, int]  # left across, left along, right across, right along
    buttons: dict[str, int]
    axis_count: int
    button_counts: Container[int]
    cross_axes: tuple[int, int] | None = None  # where the direction pad is a pair of axes


# fmt: off
LAYOUTS = {
    "xbox": Layout(
        (0, 1, 3, 4),
        {"a": 0, "b": 1, "x": 2, "y": 3, "lb": 4, "rb": 5, "back": 6, "start": 7,
         "ls": 9, "rs": 10},
        8, (11, 12),
        (6, 7),
    ),
    "playstation": Layout(
        (0, 1, 3, 4),
        {"a": 0, "b": 1, "y": 2, "x": 3, "lb": 4, "rb": 5, "back": 8, "start": 9,
         "ls": 11, "rs": 12},
        8, (13,),
        (6, 7),
    ),
    # SDL, and so ROS's `game_controller_node`, gives every pad this one.
    "sdl": Layout(
        (0, 1, 2, 3),
        {"a": 0, "b": 1, "x": 2, "y": 3, "back": 4, "start": 6, "ls": 7, "rs": 8,
         "lb": 9, "rb": 10, "up": 11, "down": 12, "left": 13, "right": 14},
        6, range(15, 32),
    ),
}
# fmt: on

_ACTIONS = {"a": "take", "b": "stop", "x": "marker"}
# These wait until the dead-man is let go, so that a slip while driving cannot end the take.
_IDLE_ACTIONS = {
    "y": "home",
    "start": "enable",
    "back": "discard",
    "left": "failure",
    "right": "undo",
    "ls": "mode",
    "rs": "next",
}
# These actions are teleoperation's own, and stand for its keys. The rest are the console's.
ACTION_KEYS = {"mode": MODE_KEY, "next": NEXT_KEY}


def _shaped(deflection: float) -> float:
    """Nothing near the centre, then fine control that grows to full speed."""
    beyond = max(min(abs(deflection), 1.0) - _DEAD_ZONE, 0.0) / (1 - _DEAD_ZONE)
    return math.copysign(beyond**2, deflection)


class Gamepad:
    """The latest state of a pad. Axes are as in `Joy`: left and forward are positive."""

    def __init__(self, layout: str) -> None:
        self._layout = layout
        self._sticks = [0.0] * 4
        self._held: set[str] = set()
        self._heard_s: float | None = None

    def connected(self, now_s: float) -> bool:
        return self._heard_s is not None and now_s - self._heard_s <= _SILENCE_S

    @property
    def deadman(self) -> bool:
        """As last reported, which says nothing once the pad is not `connected`."""
        return "lb" in self._held

    @property
    def centred(self) -> bool:
        """Whether nothing asks for motion."""
        return not self.deflection().any()

    def misfit(self, axes: Sequence[float], buttons: Sequence[int]) -> str:
        """Why a `Joy` cannot have this pad's layout. Its counts are all that it tells of itself."""
        layout = LAYOUTS[self._layout]
        fits = len(axes) == layout.axis_count and len(buttons) in layout.button_counts
        if fits or len(buttons) < _FEWEST_PAD_BUTTONS:
            return ""
        return (
            f"`joy` has {len(axes)} axes and {len(buttons)} buttons, unlike `{self._layout}`. "
            "Use game_controller_node with gamepad_layout:=sdl, or no joy node."
        )

    def update(
        self, axes: Sequence[float], buttons: Sequence[int], now_s: float, layout_name: str = ""
    ) -> list[str]:
        """Take a new state, and return the actions of the buttons that went down."""
        if not layout_name and self.misfit(axes, buttons):
            return []

        def axis(index: int) -> float:
            return float(axes[index]) if index < len(axes) and math.isfinite(axes[index]) else 0.0

        layout = LAYOUTS[layout_name or self._layout]
        held = {name for name, i in layout.buttons.items() if i < len(buttons) and buttons[i]}
        if layout.cross_axes is not None:
            across, along = map(axis, layout.cross_axes)
            cross = {"left": across, "right": -across, "up": along, "down": -along}
            held.update(name for name, value in cross.items() if value > 0.5)
        pressed = held - self._held
        self._held = held
        self._heard_s = now_s
        self._sticks = [_shaped(axis(index)) for index in layout.sticks]
        actions = _ACTIONS if self.deadman else {**_ACTIONS, **_IDLE_ACTIONS}
        return [actions[name] for name in sorted(pressed) if name in actions]

    def deflection(self) -> NDArray[np.float64]:
        """Fractions of the top speeds: along x, y and z, about them, and for the gripper."""
        left, forward, turn, up = self._sticks
        gripper = ("up" in self._held) - ("down" in self._held)
        if "rb" in self._held:
            # The fingertips of a gripper that points down swing the way the stick is pushed.
            return np.array([0, 0, up, left, -forward, turn, gripper], np.float64)
        return np.array([forward, left, up, 0, 0, turn, gripper], np.float64)
