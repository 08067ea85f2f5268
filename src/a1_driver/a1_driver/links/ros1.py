"""The vendor's ROS 1 driver, through the relay's socket."""

from __future__ import annotations

import contextlib
import socket

import numpy as np
from numpy.typing import NDArray

from a1_driver.links.vendor import MM_PER_M, VendorLink
from a1_driver.relay.bridge import Report
from a1_driver.relay.wire import PROTOCOL, Wire
from tfp_driver.links.base import Now
from tfp_driver.rig import Rig

_RETRY_NS = 500_000_000


class Ros1Link(VendorLink):
    """Connects, and connects again after a loss, by itself. Only an enable resumes motion."""

    name = "ros1"
    holds_alone = True

    def __init__(self, rig: Rig) -> None:
        super().__init__(rig)
        self._wire: Wire | None = None
        self._failure = ""
        self._retry_ns = 0
        # A relay that starts afresh would take the last enable's grant for a new one.
        self._last_grant = self._spent_grant = 0

    def _connect(self) -> Wire:
        connection = socket.socket(socket.AF_UNIX)
        wire = Wire(connection)
        try:
            connection.connect(self._rig.ros1.socket)
        except OSError as error:
            wire.close()
            remedy = "run both as one user or group" if error.errno == 13 else "start the relay"
            raise ConnectionError(f"{error.strerror or error}; {remedy}") from error
        with contextlib.suppress(ConnectionError):  # the relay's reason is waiting to be read
            wire.send({"protocol": PROTOCOL, "settings": self._rig.tracker.model_dump()})
        return wire

    def _fetch(self, now: Now) -> Report | None:
        if self._wire is None and now.steady_ns < self._retry_ns:
            raise ConnectionError(self._failure)
        try:
            self._wire = self._wire or self._connect()
            messages = self._wire.receive()
            if messages and "error" in messages[-1]:
                raise ConnectionError(messages[-1]["error"])
            report = Report(**messages[-1]) if messages else None
        except (ConnectionError, TypeError) as error:
            self.close()
            self._failure = f"no link to the relay at {self._rig.ros1.socket}: {error}"
            self._retry_ns, self._spent_grant = now.steady_ns + _RETRY_NS, self._last_grant
            raise ConnectionError(self._failure) from error
        return report

    def send(self, position: NDArray[np.float64], grant: int, now: Now) -> None:
        self._last_grant = grant
        if self._wire is not None:
            command = {
                "target": position[:6].tolist(),
                "stroke_mm": float(position[6]) * MM_PER_M,
                "grant": 0 if grant == self._spent_grant else grant,
            }
            with contextlib.suppress(ConnectionError):  # the next poll reports it
                self._wire.send(command)

    def close(self) -> None:
        if self._wire is not None:
            self._wire.close()
            self._wire = None
