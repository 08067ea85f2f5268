"""The vendor's ROS 1 driver, through the relay's socket."""

from __future__ import annotations

import contextlib
import socket
from collections.abc import Iterator
from pathlib import Path

from rclpy.node import Node

from a1_driver.links.vendor import MM_PER_M, VendorLink
from a1_driver.relay.bridge import Report
from a1_driver.relay.wire import PROTOCOL, Wire
from a1_driver.rig import A1Rig
from tfp_core.arm import Arm
from tfp_driver.links.base import Command, Now
from tfp_driver.preflight.finding import Finding

_RETRY_NS = 500_000_000


class Ros1Link(VendorLink):
    """Connects, and connects again after a loss, by itself. Only an enable resumes motion."""

    name = "ros1"
    holds_alone = True

    def __init__(self, rig: A1Rig) -> None:
        super().__init__(rig)
        self._wire: Wire | None = None
        self._failure = ""
        self._retry_ns = 0
        # A relay that starts afresh would take the last enable's grant for a new one.
        self._last_grant = 0
        self._spent_grant = 0

    @classmethod
    def connect(cls, node: Node, rig: A1Rig, arm: Arm) -> Ros1Link:
        return cls(rig)

    @classmethod
    def check_installation(cls, rig: A1Rig) -> Iterator[Finding]:
        if not Path(rig.ros1.socket).is_socket():
            remedy = "Start the relay beside the vendor's driver, and share the socket's folder."
            yield Finding("failure", "relay", f"there is no socket at {rig.ros1.socket}", remedy)
        yield from super().check_installation(rig)

    def _open(self) -> Wire:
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
            self._wire = self._wire or self._open()
            messages = self._wire.receive()
            if messages and "error" in messages[-1]:
                raise ConnectionError(messages[-1]["error"])
            report = Report(**messages[-1]) if messages else None
        except (ConnectionError, TypeError) as error:
            self.close()
            self._failure = f"no link to the relay at {self._rig.ros1.socket}: {error}"
            self._retry_ns = now.steady_ns + _RETRY_NS
            self._spent_grant = self._last_grant
            raise ConnectionError(self._failure) from error
        return report

    def send(self, command: Command, now: Now) -> None:
        self._last_grant = command.grant
        if self._wire is not None:
            *target, opening_m = command.position.tolist()
            message = {
                "target": target,
                "stroke_mm": opening_m * MM_PER_M,
                "grant": 0 if command.grant == self._spent_grant else command.grant,
            }
            with contextlib.suppress(ConnectionError):  # the next poll reports it
                self._wire.send(message)

    def close(self) -> None:
        if self._wire is not None:
            self._wire.close()
            self._wire = None
