"""Which tab is in control, and what it asks of the arm.

The server's thread tells `Tabs` what arrives, and the node's thread collects it. Neither waits for
the other. `now_s` is the steady clock.
"""

from __future__ import annotations

import threading
from collections import deque

from tfp_console.browser_view.requests import Drive, Press

# A tab repeats what it holds at 25 Hz. With a step each of the console and of teleoperation, this
# stops a jog within 0.3 s.
SILENCE_S = 0.2
# A tab whose screen is older than this is driving blind, or its reports were held up on the way.
STALE_VIEW_S = 0.6
# A press that a stalled network delivers later than this must not start the arm.
STALE_PRESS_S = 3.0
_MOST_WAITING = 200


class Tabs:
    def __init__(self) -> None:
        self.in_control: str | None = None
        self._lock = threading.Lock()
        self._waiting: deque[Drive | Press] = deque(maxlen=_MOST_WAITING)
        self._stop = False
        self._drive: Drive | None = None
        self._driven_s = 0.0

    def join(self, tab: str) -> None:
        """A new tab has control if no other has, so a reload keeps it."""
        with self._lock:
            self.in_control = self.in_control or tab

    def leave(self, tab: str) -> None:
        """No watcher inherits control, because nobody may be looking at it."""
        with self._lock:
            if self.in_control == tab:
                self._let_go()
                self.in_control = None

    def claim(self, tab: str) -> None:
        with self._lock:
            if self.in_control != tab:
                self._let_go()
                self.in_control = tab

    def stop(self) -> None:
        """Any tab may. What was asked before is withdrawn, lest it enable the arm again."""
        with self._lock:
            self._stop = True
            self._waiting.clear()
            self._let_go()

    def receive(self, tab: str, request: Drive | Press, now_s: float) -> None:
        with self._lock:
            if tab != self.in_control:
                return
            age_s = now_s - request.seen_s
            if isinstance(request, Press):
                if 0 <= age_s <= STALE_PRESS_S:
                    self._waiting.append(request)
            elif 0 <= age_s <= STALE_VIEW_S:
                self._waiting.append(request)
                self._drive = request
                self._driven_s = now_s
            else:
                self._let_go()

    def collect(self, now_s: float) -> tuple[bool, list[Drive | Press]]:
        """Whether a tab asked for a stop since the last call, and what else was asked."""
        with self._lock:
            if now_s - self._driven_s > SILENCE_S:
                self._let_go()
            asked = self._stop, list(self._waiting)
            self._stop = False
            self._waiting.clear()
        return asked

    def _let_go(self) -> None:
        if self._drive is not None:
            self._waiting.append(Drive(pad=self._drive.pad and self._drive.pad.let_go()))
            self._drive = None
