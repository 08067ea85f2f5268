"""What a tab may send over its socket."""

from __future__ import annotations

from typing import Annotated, Literal

from pydantic import BaseModel, Field, FiniteFloat, TypeAdapter

View = Literal["cameras", "input", "overlay", "none"]
_Word = Annotated[str, Field(pattern=r"^\S{1,16}$")]

# For each button of SDL's layout, its place in the browser's standard one: A, B, X, Y, Back,
# Guide, Start, the sticks' clicks, LB, RB and the direction pad.
_SDL_BUTTONS = (0, 1, 2, 3, 8, 16, 9, 10, 11, 4, 5, 12, 13, 14, 15)
_DEADMAN = 4


class Pad(BaseModel, frozen=True):
    """A gamepad in the browser's standard layout, where right and back are positive."""

    axes: tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]
    pressed: frozenset[int] = Field(max_length=32)

    def as_joy(self) -> tuple[list[float], list[int]]:
        """The axes and buttons that ROS's `game_controller_node` would publish."""
        axes = [-min(max(axis, -1.0), 1.0) for axis in self.axes]
        return [*axes, 0.0, 0.0], [int(button in self.pressed) for button in _SDL_BUTTONS]

    def let_go(self) -> Pad:
        """The other buttons stay down, or they would count again when the tab comes back."""
        return Pad(axes=(0, 0, 0, 0), pressed=self.pressed - {_DEADMAN})


class Drive(BaseModel, frozen=True):
    """Everything that is held. `seen_s` repeats `sent_s` of the last update that the tab got."""

    type: Literal["drive"] = "drive"
    keys: tuple[_Word, ...] = Field((), max_length=32)
    pad: Pad | None = None
    seen_s: FiniteFloat = 0.0


class Press(BaseModel, frozen=True):
    """The console's `action`, an `answer` to the episode manager, or teleoperation's `key`."""

    type: Literal["action", "answer", "key"]
    name: _Word
    seen_s: FiniteFloat


class Signal(BaseModel, frozen=True):
    """`drawn` asks for the next update, and `claim` for control."""

    type: Literal["stop", "claim", "drawn"]


class Show(BaseModel, frozen=True):
    type: Literal["show"]
    view: View


Request = Drive | Press | Signal | Show
REQUEST: TypeAdapter[Request] = TypeAdapter(Annotated[Request, Field(discriminator="type")])
