"""A gamepad read through SDL, which knows the control that each number means on each model."""

from __future__ import annotations

import ctypes
import os
import warnings
from pathlib import Path
from typing import Any

from tfp_core.errors import TfpError, import_extra

_FULL_SCALE = 32767
_RETRY_S = 1.0
_INPUT_CLASS = Path("/sys/class/input")
_HINTS = {
    b"SDL_NO_SIGNAL_HANDLERS": b"1",
    # Watch /dev/input itself, since udev's events do not reach every container.
    b"SDL_JOYSTICK_DISABLE_UDEV": b"1",
    # Leave pads to the kernel's drivers, so that each has a path in /dev/input.
    b"SDL_JOYSTICK_HIDAPI": b"0",
}

PadState = tuple[list[float], list[int]]


def load_sdl() -> Any:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Using SDL2 binaries")
        sdl = import_extra("sdl2", "gamepad")
    for hint, value in _HINTS.items():
        sdl.SDL_SetHint(hint, value)
    if sdl.SDL_InitSubSystem(sdl.SDL_INIT_GAMECONTROLLER):
        raise TfpError(f"Gamepads cannot be read: {sdl.SDL_GetError().decode()}.")
    return sdl


def event_paths(device: str) -> set[str]:
    """What SDL may call `device`. It opens a pad as eventN, never as its twin jsN."""
    path = Path(device).resolve()
    twins = (_INPUT_CLASS / path.name / "device").glob("event*")
    return {str(path), *(str(path.with_name(twin.name)) for twin in twins)}


class PadDevice:
    """Gives what `game_controller_node` would. Opens the pad whenever it is there."""

    def __init__(self, path: str = "") -> None:
        """With no `path`, any gamepad will do."""
        self._path = path
        self._sdl = load_sdl()
        self._pad: Any = None
        self._buttons: list[int] = []
        self._retry_at_s = 0.0
        self.problem = ""

    def read(self, now_s: float) -> list[PadState]:
        """The state after each press or release, and the state now. Empty while it is unplugged."""
        sdl = self._sdl
        states = []
        if not self._pad and now_s >= self._retry_at_s:
            self._retry_at_s = now_s + _RETRY_S
            self._open()
        # A press and its release may both come between two reads.
        event = sdl.SDL_Event()
        while sdl.SDL_PollEvent(ctypes.byref(event)):
            if self._pad and event.type in (
                sdl.SDL_CONTROLLERBUTTONDOWN,
                sdl.SDL_CONTROLLERBUTTONUP,
            ):
                self._buttons[event.cbutton.button] = event.cbutton.state
                states.append(self._state())
        if self._pad and not sdl.SDL_GameControllerGetAttached(self._pad):
            self._close_pad()
            self.problem = "It was unplugged."
        return [*states, self._state()] if self._pad else []

    def _state(self) -> PadState:
        sdl = self._sdl
        raw = (
            sdl.SDL_GameControllerGetAxis(self._pad, i) for i in range(sdl.SDL_CONTROLLER_AXIS_MAX)
        )
        return [-value / _FULL_SCALE for value in raw], self._buttons.copy()

    def _open(self) -> None:
        sdl = self._sdl
        sdl.SDL_PumpEvents()
        for index in range(sdl.SDL_NumJoysticks()):
            path = os.fsdecode(sdl.SDL_JoystickPathForIndex(index) or b"")
            if self._path and path not in event_paths(self._path):
                continue
            # SDL opens only what it has a mapping for, so no control's meaning is guessed.
            if pad := sdl.SDL_GameControllerOpen(index):
                self._pad = pad
                self._buttons = [0] * sdl.SDL_CONTROLLER_BUTTON_MAX
                self.problem = ""
                return
        missing = f"{self._path} is no gamepad that can be read" if self._path else "None is found"
        self.problem = f"{missing}. Plug it in, and install the udev rules."

    def _close_pad(self) -> None:
        if self._pad:
            self._sdl.SDL_GameControllerClose(self._pad)
            self._pad = None

    def close(self) -> None:
        self._close_pad()
        self._sdl.SDL_QuitSubSystem(self._sdl.SDL_INIT_GAMECONTROLLER)
