"""Keeps one camera streaming: stamps its frames, notices a stall, and reconnects for a while."""

from __future__ import annotations

from collections.abc import Callable
from typing import Protocol

from tfp_cameras.stamping import Stamper
from tfp_core.errors import TfpError
from tfp_core.sensing.stamps import to_ns
from tfp_ros.cameras import CameraSection, Frame

FIRST_FRAME_TIMEOUT_S = 8.0
RESET_TIMEOUT_S = 20.0
RETRY_PAUSE_S = 0.5
STALE_AFTER_S = 0.25
_NO_FRAMES = "it sends no frames. Plug it in again, into a port with no hub."


class Attempt(Protocol):
    """One opening of the device; see `Worker`."""

    def receive(self, timeout_s: float) -> Frame | None: ...

    def stop(self) -> None: ...


class Capture:
    """Call `receive`, then `accept` if it gave a frame, then `supervise`, over and over.

    A device that is missing at the start is an error at once. One that is lost later, or that is
    there but silent, gets `reconnect_s`, and one hardware reset if reopening it did not help.
    """

    def __init__(
        self, name: str, section: CameraSection, start: Callable[[bool], Attempt], steady_s: float
    ) -> None:
        self.stamper = Stamper(section.max_age_s, section.stamp_offset_s)
        self.counts = self.stamper.counts
        self.problem = ""  # Why there is no stream; empty while there is one, and at the start.
        self._name = name
        self._section = section
        self._start = start
        self._stall_s = max(1.0, 3 / section.rate_hz)
        self._failure: str | None = None
        self._lost_s: float | None = None
        self._silent_attempts = 0
        self._attempt: Attempt | None = start(False)
        self._streaming = False
        self._deadline_s = steady_s + FIRST_FRAME_TIMEOUT_S

    @property
    def is_open(self) -> bool:
        """False between attempts, when `receive` does not wait."""
        return self._attempt is not None

    def receive(self, timeout_s: float) -> Frame | None:
        try:
            return self._attempt.receive(timeout_s) if self._attempt else None
        except TfpError as error:
            self._failure = str(error)
            return None

    def accept(self, frame: Frame, now_ns: int, steady_s: float) -> int | None:
        """The stamp to publish `frame` with, or None to drop it."""
        stamp_ns = self.stamper.stamp(frame.capture_ns, frame.arrival_ns)
        if stamp_ns is None:
            return None
        if self._lost_s is not None:
            self.counts["reconnections"] += 1
        self.problem = ""
        self._lost_s = None
        self._silent_attempts = 0
        self._streaming = True
        self._deadline_s = steady_s + self._stall_s
        if now_ns - frame.arrival_ns > to_ns(STALE_AFTER_S):  # This process was held up.
            self.counts["stale"] += 1
            return None
        return stamp_ns

    def supervise(self, steady_s: float) -> None:
        """End an attempt that failed, start the next when it is due, or raise `TfpError`."""
        if self._attempt is None:
            if steady_s >= self._deadline_s:
                reset = self._silent_attempts == 1
                self._silent_attempts += reset  # so that a failed reset is not repeated
                self._attempt = self._start(reset)
                self._streaming = False
                self._deadline_s = steady_s + (RESET_TIMEOUT_S if reset else FIRST_FRAME_TIMEOUT_S)
            return
        if self._failure is None and steady_s < self._deadline_s:
            return
        failure = self._failure
        self._failure = None
        self.close()
        if failure is not None and self._lost_s is None and not self.counts:
            raise TfpError(f"Camera '{self._name}': {failure}")
        self.problem = failure or _NO_FRAMES
        self._silent_attempts += failure is None and not self._streaming
        if self._lost_s is None:
            self._lost_s = steady_s
        if steady_s - self._lost_s >= self._section.reconnect_s:
            raise TfpError(
                f"Camera '{self._name}' did not come back within {self._section.reconnect_s:g} s: "
                f"{self.problem}"
            )
        self._deadline_s = steady_s + RETRY_PAUSE_S

    def close(self) -> None:
        if self._attempt is not None:
            self._attempt.stop()
            self._attempt = None
