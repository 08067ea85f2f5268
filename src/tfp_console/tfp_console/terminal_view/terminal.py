"""Painting a terminal that other nodes also write to."""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Callable

Drawing = Callable[[int, int], list[str]]

_LOG_ROWS = 3
_REPAINT_EVERY = 20  # frames; repairs whatever another program drew over
_SAVE = "\x1b7"
_RESTORE = "\x1b8"
_FALLBACK_SIZE = (80, 24)


class Terminal:
    """Paints the top of the screen, and leaves the cursor in a few rows at the bottom that scroll.

    Other nodes' log lines therefore land in those rows. Painting has its own thread, so that a
    slow connection drops frames instead of delaying the stop key.
    """

    def __init__(self, log_title: str, device: str = "/dev/tty") -> None:
        self._fd = os.open(device, os.O_WRONLY | os.O_NOCTTY)
        self._log_title = log_title
        self._drawing: Drawing = lambda columns, rows: []
        self._wake = threading.Event()
        self._closing = threading.Event()
        self._bell = threading.Event()
        self._size: tuple[int, int] | None = None
        self._shown: dict[int, str] = {}
        self._thread = threading.Thread(target=self._run, name="paint", daemon=True)
        self._thread.start()

    def show(self, drawing: Drawing) -> None:
        """`drawing` turns columns and rows into lines. It runs on the painting thread."""
        self._drawing = drawing
        self._wake.set()

    def ring(self) -> None:
        self._bell.set()
        self._wake.set()

    def close(self) -> None:
        """Let the whole screen scroll again. What is on it stays, error messages included."""
        self._closing.set()
        self._wake.set()
        self._thread.join(1.0)

    def _run(self) -> None:
        frame = 0
        with contextlib.suppress(OSError):  # the terminal has gone
            try:
                while self._wake.wait() and not self._closing.is_set():
                    self._wake.clear()
                    frame += 1
                    self._paint(repaint=frame % _REPAINT_EVERY == 0)
            finally:
                self._write(f"{_SAVE}\x1b[r{_RESTORE}\x1b[?25h")
        os.close(self._fd)

    def _paint(self, repaint: bool) -> None:
        if self._bell.is_set():
            self._bell.clear()
            self._write("\a")
        columns, rows = os.get_terminal_size(self._fd)
        if not (columns and rows):
            columns, rows = _FALLBACK_SIZE
        own_rows = max(rows - _LOG_ROWS, 1)
        region = f"\x1b[{own_rows + 1};{rows}r"
        if (columns, rows) != self._size:
            # At first, push what was on the screen into the scrollback instead of erasing it.
            clear = "\n" * rows if self._size is None else "\x1b[2J"
            self._write(f"\x1b[r\x1b[{rows};1H{clear}\x1b[?25l{region}\x1b[{own_rows + 1};1H")
            self._size = (columns, rows)
            self._shown = {}
        elif repaint:
            self._write(_SAVE + region + _RESTORE)
            self._shown = {}
        rule = f"── {self._log_title} ".ljust(columns, "─")[:columns]
        for row, line in enumerate([*self._drawing(columns, own_rows - 1), f"\x1b[2m{rule}"], 1):
            if self._shown.get(row) != line and not self._closing.is_set():
                # One write for each line, which the kernel never mixes with another process's.
                self._write(f"{_SAVE}\x1b[{row};1H\x1b[0m\x1b[2K{line}\x1b[0m{_RESTORE}")
                self._shown[row] = line

    def _write(self, text: str) -> None:
        data = text.encode(errors="replace")
        while data:
            data = data[os.write(self._fd, data) :]
