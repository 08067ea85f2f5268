"""Single key presses from the controlling terminal, which works over SSH and under launch."""

from __future__ import annotations

import contextlib
import os
import re
import termios
import tty

_ARROWS = {"A": "up", "B": "down", "C": "right", "D": "left"}
_NAMES = {"\r": "enter", "\n": "enter", " ": "space", "\x1b": "escape", "\x7f": "backspace"}
_KEY = re.compile(r"\x1b[\[O][0-9;]*[A-Za-z~]|.", re.DOTALL)


def _take(fd: int) -> None:
    tty.setcbreak(fd, termios.TCSANOW)
    # Ctrl-S would block every node at its next log line, the driver included.
    mode = termios.tcgetattr(fd)
    mode[tty.IFLAG] &= ~termios.IXON
    termios.tcsetattr(fd, termios.TCSANOW, mode)


class Keys:
    """Reads /dev/tty, because `ros2 launch` gives its nodes no standard input."""

    def __init__(self, device: str = "/dev/tty") -> None:
        self._fd: int | None = None
        try:
            fd = os.open(device, os.O_RDWR | os.O_NONBLOCK | os.O_NOCTTY)
        except OSError:
            return
        # A background job that touches its terminal is suspended.
        if device == "/dev/tty" and os.tcgetpgrp(fd) != os.getpgrp():
            os.close(fd)
            return
        self._fd = fd
        self._saved = termios.tcgetattr(fd)
        self._saved[tty.LFLAG] |= termios.ICANON | termios.ECHO  # another node may hold it now
        self._saved[tty.IFLAG] |= termios.IXON
        termios.tcflush(fd, termios.TCIFLUSH)  # keys typed earlier answer nothing
        _take(fd)

    @property
    def available(self) -> bool:
        """False where there is no terminal; `read` then never returns a key."""
        return self._fd is not None

    def read(self) -> list[str]:
        """The keys pressed since the last call: characters, or names like `enter` and `left`."""
        if self._fd is None:
            return []
        try:
            # Another node may have just given the terminal back, as on Ctrl-C.
            if termios.tcgetattr(self._fd)[tty.LFLAG] & termios.ICANON:
                _take(self._fd)
            text = os.read(self._fd, 1024).decode(errors="ignore")
        except (OSError, termios.error):
            return []
        return [
            _ARROWS.get(key[-1], "unknown") if len(key) > 1 else _NAMES.get(key, key)
            for key in _KEY.findall(text)
        ]

    def close(self) -> None:
        """Give the terminal back as it was."""
        if self._fd is not None:
            with contextlib.suppress(termios.error):  # the terminal may have gone
                termios.tcsetattr(self._fd, termios.TCSANOW, self._saved)
            os.close(self._fd)
            self._fd = None
