"""The relay's end of the socket. It serves one driver at a time."""

from __future__ import annotations

import contextlib
import fcntl
import math
import socket
from pathlib import Path
from typing import Any

from .bridge import Bridge
from .gate import GateSettings
from .wire import PROTOCOL, Wire

_GREETING_TIMEOUT_S = 5.0


class Server:
    """Passes a driver's targets to `bridge`, and its reports back."""

    def __init__(self, path: Path, bridge: Bridge) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._lock = path.with_name(path.name + ".lock").open("w")
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self._lock.close()
            raise OSError("another relay is serving it") from None
        if path.is_socket():  # left by a relay that was killed
            path.unlink()
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.bind(str(path))
        path.chmod(0o660)
        self._listener.listen()
        self._listener.setblocking(False)
        self._path = path
        self._bridge = bridge
        self._driver: Wire | None = None
        self._greet_by_s: float | None = None

    def tick(self, now_s: float) -> None:
        """Serve for one cycle. The arm's hold goes on whatever the driver does."""
        if self._driver is not None:
            try:
                for message in self._driver.receive():
                    self._take(message, now_s)
                if self._greet_by_s is not None and now_s > self._greet_by_s:
                    raise ValueError("no greeting came")
            except ConnectionError:
                self._hang_up("the driver disconnected")
            except Exception as error:  # noqa: BLE001 (no error may end the hold)
                self._hang_up(f"the relay refused a message: {error}")
        self._accept(now_s)
        self._bridge.tick(now_s)
        if self._driver is not None and self._greet_by_s is None:
            with contextlib.suppress(ConnectionError):  # the next receive reports it
                self._driver.send(vars(self._bridge.report(now_s)))

    def _accept(self, now_s: float) -> None:
        try:
            wire = Wire(self._listener.accept()[0])
        except OSError:
            return
        if self._driver is None:
            self._driver = wire
            self._greet_by_s = now_s + _GREETING_TIMEOUT_S
        else:
            _dismiss(wire, "another driver is connected to the relay; stop it first")

    def _take(self, message: dict[str, Any], now_s: float) -> None:
        if self._greet_by_s is None:
            target = [float(value) for value in message["target"]]
            if len(target) != 6:
                raise ValueError("a target needs six joints")
            stroke_mm = float(message["stroke_mm"])
            grant = int(message["grant"])
            self._bridge.gate.command(target, stroke_mm, grant, now_s)
            return
        if message.get("protocol") != PROTOCOL:
            raise ValueError(f"it speaks protocol {PROTOCOL}; run both from the same release")
        settings = {key: float(value) for key, value in dict(message["settings"]).items()}
        if not all(0 < value < math.inf for value in settings.values()):
            raise ValueError("every setting must be a positive number")
        self._bridge.gate.settings = GateSettings(**settings)
        self._greet_by_s = None

    def _hang_up(self, reason: str) -> None:
        if self._driver is not None:
            self._bridge.gate.void(reason)
            _dismiss(self._driver, reason)
            self._driver = None

    def close(self) -> None:
        self._hang_up("the relay was stopped")
        self._listener.close()
        self._path.unlink(missing_ok=True)
        self._lock.close()


def _dismiss(wire: Wire, reason: str) -> None:
    with contextlib.suppress(ConnectionError):
        wire.send({"error": reason})
    wire.close()
