"""The relay's protocol: one JSON object a line, over a Unix socket.

The driver opens with {"protocol", "settings"}, then streams {"target", "stroke_mm", "grant"}.
The relay streams `Report`s, or sends {"error"} and hangs up.
"""

from __future__ import annotations

import json
import socket
from typing import Any

PROTOCOL = 1
_MAX_LINE_BYTES = 1 << 16


class Wire:
    """Never blocks, so neither side can stall the other. Any failure is a `ConnectionError`."""

    def __init__(self, connection: socket.socket) -> None:
        connection.setblocking(False)
        self._socket = connection
        self._received = self._unsent = b""

    def send(self, message: dict[str, Any]) -> None:
        """Send `message`, or drop it if the peer has stopped reading; a newer one will follow."""
        self._unsent = self._unsent or json.dumps(message).encode() + b"\n"
        try:
            self._unsent = self._unsent[self._socket.send(self._unsent) :]
        except BlockingIOError:
            pass
        except OSError as error:
            raise ConnectionError("the connection closed") from error

    def receive(self) -> list[dict[str, Any]]:
        """The whole messages that have arrived."""
        try:
            data = self._socket.recv(1 << 20)
        except BlockingIOError:
            return []
        except OSError as error:
            raise ConnectionError("the connection closed") from error
        if not data:
            raise ConnectionError("the connection closed")
        *lines, self._received = (self._received + data).split(b"\n")
        try:
            messages = [json.loads(line) for line in lines]
        except (ValueError, RecursionError) as error:
            raise ConnectionError("the peer does not speak the relay's protocol") from error
        if len(self._received) > _MAX_LINE_BYTES or not all(isinstance(m, dict) for m in messages):
            raise ConnectionError("the peer does not speak the relay's protocol")
        return messages

    def close(self) -> None:
        self._socket.close()
