"""One tab's socket: requests in, and the state and pictures out.

An update is sent only when the tab has drawn the one before. A slow tab therefore gets fewer
updates, each of them fresh, and nothing piles up for it anywhere.
"""

from __future__ import annotations

import asyncio
import json
import struct
import time
from collections.abc import Callable
from typing import Any

from fastapi import WebSocket, WebSocketDisconnect
from pydantic import ValidationError

from tfp_console.browser_view.encoding import Encoder, Picture
from tfp_console.browser_view.panels import panels
from tfp_console.browser_view.requests import REQUEST, Request, Show, Signal, View
from tfp_console.browser_view.tabs import Tabs
from tfp_console.snapshot import Snapshot

_UPDATE_PERIOD_S = 1 / 30
_UNSUPPORTED_DATA = 1003


class Feed:
    def __init__(
        self,
        socket: WebSocket,
        tab: str,
        tabs: Tabs,
        encoder: Encoder,
        snapshot: Callable[[], Snapshot],
    ) -> None:
        self.view: View = "none"
        self._socket = socket
        self._tab = tab
        self._tabs = tabs
        self._encoder = encoder
        self._snapshot = snapshot
        self._drawn = asyncio.Event()
        self._panels: dict[str, Any] = {}
        self._pictures: dict[str, Picture] = {}

    async def run(self) -> None:
        """Return when the tab has gone."""
        await self._socket.accept()
        self._tabs.join(self._tab)
        tasks = [asyncio.create_task(job) for job in (self._listen(), self._send_updates())]
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            self._tabs.leave(self._tab)
            for task in tasks:
                task.cancel()
        for error in (task.exception() for task in done):
            if error is not None and not isinstance(error, WebSocketDisconnect):
                raise error

    async def _listen(self) -> None:
        while (message := await self._socket.receive())["type"] == "websocket.receive":
            try:
                request = REQUEST.validate_json(message.get("text") or "")
            except ValidationError:
                await self._socket.close(_UNSUPPORTED_DATA, "This is no request of the console's.")
                return
            self._hear(request)

    def _hear(self, request: Request) -> None:
        if isinstance(request, Show):
            self.view = request.view
            self._pictures = {}
        elif not isinstance(request, Signal):
            self._tabs.receive(self._tab, request, time.monotonic())
        elif request.type == "stop":
            self._tabs.stop()
        elif request.type == "claim":
            self._tabs.claim(self._tab)
        else:
            self._drawn.set()

    async def _send_updates(self) -> None:
        while True:
            began_s = time.monotonic()
            self._drawn.clear()
            await self._socket.send_bytes(await self._update(began_s))
            await self._drawn.wait()
            await asyncio.sleep(began_s + _UPDATE_PERIOD_S - time.monotonic())

    async def _update(self, now_s: float) -> bytes:
        """The length of a JSON header, that header, and the pictures that it lists."""
        state = self._snapshot()
        pictures = {}
        if self.view != "none":
            pictures = await asyncio.to_thread(self._encoder.pictures, self.view, state)
        new = {name: p for name, p in pictures.items() if p is not self._pictures.get(name)}
        self._pictures = pictures
        owner = self._tabs.in_control
        role = "control" if owner == self._tab else "watching" if owner else "vacant"
        before = self._panels
        self._panels = {**panels(state), "role": role}
        header = {
            "sent_s": now_s,
            "panels": {k: v for k, v in self._panels.items() if k not in before or before[k] != v},
            "pictures": [[name, p.caption, len(p.file)] for name, p in new.items()],
        }
        text = json.dumps(header).encode()
        return b"".join([struct.pack("<I", len(text)), text, *(p.file for p in new.values())])
