"""What stands between the network and a page that may move an arm or edit takes.

The token is the first part of every path. A cookie would do worse, because a browser sends a
host's cookies to all of its ports, and adds them to requests that other sites make.
"""

from __future__ import annotations

import hmac
import ipaddress
from collections.abc import Awaitable, Callable, MutableMapping
from typing import Any
from urllib.parse import urlsplit

Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
App = Callable[[Message, Receive, Send], Awaitable[None]]

NO_TOKEN = (
    "This address lacks its token, or has that of an earlier run. "
    "Open the whole address that the terminal printed."
)
OTHER_SITE = "Another site made this request. Open the address that the terminal printed."

# Vue compiles its templates in the page, which takes inline scripts and eval.
_POLICY = (
    "default-src 'self' data: blob:; script-src 'self' 'unsafe-inline' 'unsafe-eval' blob:; "
    "style-src 'self' 'unsafe-inline'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
)
_HEADERS = [
    (b"content-security-policy", _POLICY.encode()),
    (b"referrer-policy", b"same-origin"),  # a link must not carry the token away
    (b"x-content-type-options", b"nosniff"),
]


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


class Guard:
    """ASGI middleware: 401 without the token, and 403 for another site's request or socket."""

    def __init__(self, app: App, token: str, loopback: bool) -> None:
        self._app = app
        self._token = token.encode()
        self._loopback = loopback

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message.get("headers", ()), *_HEADERS]
            await send(message)

        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
        elif not self._has_token(scope["path"]):
            await _refuse(scope, send_with_headers, 401, NO_TOKEN)
        elif not self._is_own(scope):
            await _refuse(scope, send_with_headers, 403, OTHER_SITE)
        else:
            await self._app(scope, receive, send_with_headers)

    def _has_token(self, path: str) -> bool:
        first = path.removeprefix("/").partition("/")[0]
        return hmac.compare_digest(first.encode(errors="replace"), self._token)

    def _is_own(self, scope: Message) -> bool:
        headers = {name: value.decode("latin-1") for name, value in scope["headers"]}
        host = headers.get(b"host", "")
        try:
            name = urlsplit(f"//{host}").hostname or ""
        except ValueError:
            return False
        if self._loopback and not is_loopback(name):  # a site whose name resolves to this machine
            return False
        if b"origin" in headers:
            return headers[b"origin"] in (f"http://{host}", f"https://{host}")
        # A picture or a script is requested with no origin. Following a link here is harmless.
        is_foreign = headers.get(b"sec-fetch-site") in ("cross-site", "same-site")
        return not is_foreign or headers.get(b"sec-fetch-dest") == "document"


async def _refuse(scope: Message, send: Send, status: int, text: str) -> None:
    if scope["type"] == "websocket":
        await send({"type": "websocket.close"})  # before the handshake, this is a 403
        return
    headers = [(b"content-type", b"text/plain; charset=utf-8")]
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": f"{text}\n".encode()})
