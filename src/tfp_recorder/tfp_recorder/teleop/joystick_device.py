"""A gamepad read through Linux's joystick device, for where no joy node runs."""

from __future__ import annotations

import os
import struct

# The kernel's `js_event`: time, value, type and number.
_EVENT = struct.Struct("IhBB")
_BUTTON, _AXIS, _INITIAL = 0x01, 0x02, 0x80
_FULL_SCALE = 32767
_RETRY_S = 1.0

PadState = tuple[list[float], list[int]]


class JoystickDevice:
    """Gives the axes and buttons that `joy_node` would. Opens the pad whenever it is there."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._fd: int | None = None
        self._retry_at_s = 0.0
        self._axes, self._buttons = [0.0] * 256, [0] * 256
        self.problem = ""

    def read(self, now_s: float) -> list[PadState]:
        """The state after each event and the state now. Empty while it is unplugged."""
        fd = self._open(now_s)
        if fd is None:
            return []
        try:
            data = os.read(fd, 512 * _EVENT.size)
        except BlockingIOError:
            return [self._state()]
        except OSError:
            data = b""
        if not data or len(data) % _EVENT.size:
            self.close()
            self.problem = f"{self._path} was unplugged, or is not a joystick."
            return []
        states = []
        for _, value, kind, number in _EVENT.iter_unpack(data):
            if kind & ~_INITIAL == _AXIS:
                self._axes[number] = -value / _FULL_SCALE
            elif kind & ~_INITIAL == _BUTTON:
                self._buttons[number] = int(value != 0)
            # A press and its release may come in one read.
            if not kind & _INITIAL:
                states.append(self._state())
        return [*states, self._state()]

    def _state(self) -> PadState:
        return self._axes.copy(), self._buttons.copy()

    def _open(self, now_s: float) -> int | None:
        if self._fd is None and now_s >= self._retry_at_s:
            self._retry_at_s = now_s + _RETRY_S
            try:
                self._fd = os.open(self._path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
            except PermissionError:
                self.problem = f"{self._path} may not be read. Join the group 'input'."
            except OSError as error:
                self.problem = f"{self._path}: {error.strerror}. Plug it in, or start a joy node."
            else:
                self._axes, self._buttons, self.problem = [0.0] * 256, [0] * 256, ""
        return self._fd

    def close(self) -> None:
        if self._fd is not None:
            os.close(self._fd)
            self._fd = None
