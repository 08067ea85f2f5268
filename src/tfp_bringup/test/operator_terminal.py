"""A program in a pseudo-terminal, with its screen as an operator would see it."""

import contextlib
import fcntl
import os
import re
import signal
import struct
import subprocess
import termios
import threading
import time

import pyte

from patience import wait_for

# Longer than the console takes a key to be held.
_DISTINCT_PRESS_S = 1.0


class OperatorTerminal:
    def __init__(self, command, environment=os.environ, columns=100, rows=26):
        self._master, self.device = os.openpty()
        fcntl.ioctl(self.device, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))
        self.screen = pyte.Screen(columns, rows)
        self._lock = threading.Lock()
        self._pressed_s = {}
        self.process = subprocess.Popen(
            ["setsid", "--ctty", *map(str, command)],
            stdin=self.device,
            stdout=self.device,
            stderr=self.device,
            env={k: v for k, v in environment.items() if k not in ("DISPLAY", "WAYLAND_DISPLAY")},
        )
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self):
        stream = pyte.ByteStream(self.screen)
        with contextlib.suppress(OSError):
            while data := os.read(self._master, 65536):
                with self._lock:
                    stream.feed(data)

    @property
    def text(self):
        with self._lock:
            return "\n".join(self.screen.display)

    def type(self, keys):
        os.write(self._master, keys.encode())

    def press(self, key):
        earliest_s = self._pressed_s.get(key, 0) + _DISTINCT_PRESS_S
        wait_for(lambda: time.monotonic() > earliest_s, "the key to be let go")
        self.type(key)

    def until(self, pattern, holding=""):
        """Wait for text on the screen, perhaps while a key repeats."""

        def shown():
            self.type(holding)
            time.sleep(0.04)
            assert self.process.poll() is None, self.text
            return re.search(pattern, self.text)

        try:
            return wait_for(shown, pattern, 120)
        except AssertionError as error:
            raise AssertionError(f"{error}\n{self.text}") from None

    def do(self, key, pattern):
        self.press(key)
        match = self.until(pattern)
        self._pressed_s[key] = time.monotonic()
        return match

    def close(self):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        os.close(self.device)
        self._reader.join(10)
        os.close(self._master)
