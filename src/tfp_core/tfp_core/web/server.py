"""Serve one NiceGUI page behind the guard, from a thread of its own."""

from __future__ import annotations

import errno
import logging
import secrets
import socket
import threading
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tfp_core.errors import TfpError, import_extra
from tfp_core.web.guard import Guard, is_loopback

if TYPE_CHECKING:
    from fastapi import APIRouter, FastAPI

LOOPBACK = "127.0.0.1"
_ANY_ADDRESS = ("0.0.0.0", "::")
_POLL_S = 0.02

_log = logging.getLogger(__name__)


def require_nicegui() -> None:
    """Raise a TfpError that names the `console` extra unless NiceGUI is installed."""
    import_extra("nicegui", "console")


def _listen(host: str, port: int) -> socket.socket:
    if not 0 <= port <= 65535:
        raise TfpError(f"There is no port {port}. Give one up to 65535, or 0 for any free one.")
    if not host:  # which a socket takes for every address
        raise TfpError(f"The host is empty. Give {LOOPBACK}, or 0.0.0.0 to serve the network.")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except (OSError, TypeError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise TfpError(f"Port {port} is in use. Give another, or 0 for any free one.") from None
        raise TfpError(
            f"Cannot serve on {host}, port {port}: {error}. Give an address of this machine."
        ) from None
    # Connections inherit this. Without it a small message can wait 40 ms for the one before.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


class PageServer:
    """A page at `url`, served between `start` and `stop`, or inside a `with` block.

    `page` draws the page, once for each tab, on the server's thread. `routers` add plain routes
    and sockets, such as pictures, which the page reaches by relative addresses. NiceGUI is a
    singleton, so a process can start one server in its life.
    """

    def __init__(
        self,
        page: Callable[..., Any],
        *,
        title: str,
        routers: Iterable[APIRouter] = (),
        host: str = LOOPBACK,
        port: int = 0,
    ) -> None:
        require_nicegui()
        import uvicorn

        self._listener = _listen(host, port)
        self._host = host
        self.port: int = self._listener.getsockname()[1]
        self.token = secrets.token_urlsafe(18)
        self.is_loopback = is_loopback(self._listener.getsockname()[0])
        config = uvicorn.Config(
            Guard(self._application(page, title, routers), self.token, self.is_loopback),
            log_config=None,
            log_level="warning",
            access_log=False,  # it would hold the token
            proxy_headers=False,
            ws="wsproto",
            ws_per_message_deflate=False,  # pictures are compressed already
            timeout_graceful_shutdown=1,
        )
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(
            target=self._server.run, args=([self._listener],), name="page-server", daemon=True
        )

    def _application(
        self, page: Callable[..., Any], title: str, routers: Iterable[APIRouter]
    ) -> FastAPI:
        from fastapi import FastAPI
        from nicegui import ui

        application = FastAPI(openapi_url=None)
        for router in routers:  # outside NiceGUI, whose middleware would gzip each picture
            application.include_router(router, prefix=f"/{self.token}")
        ui.page("/", response_timeout=30)(page)
        ui.run_with(
            application,
            mount_path=f"/{self.token}",
            title=title,
            favicon=Path(__file__).with_name("icon.svg").read_text(),
            language="en-US",
            tailwind=False,  # it compiles styles in the browser at every change of the page
            reconnect_timeout=10,
            show_welcome_message=False,
        )
        return application

    @property
    def url(self) -> str:
        """The address to open. Whoever has it can use the page."""
        host = socket.gethostname() if self._host in _ANY_ADDRESS else self._host
        return f"http://{f'[{host}]' if ':' in host else host}:{self.port}/{self.token}/"

    def start(self) -> PageServer:
        """Return once the page answers."""
        self._thread.start()
        while not self._server.started:
            self._thread.join(_POLL_S)
            if not self._thread.is_alive():
                raise RuntimeError("The page's server ended while starting. See the log above.")
        if not self.is_loopback:
            _log.warning(
                "The page is served to the network without encryption. Whoever sees its address "
                "or its traffic can use it, so do this only on a network that you trust."
            )
        return self

    def wait(self) -> None:
        """Block until the server stops, or until Ctrl-C raises KeyboardInterrupt."""
        self._thread.join()

    def stop(self) -> None:
        self._server.should_exit = True
        if self._thread.is_alive():
            self._thread.join(timeout=5)
        self._listener.close()

    def __enter__(self) -> PageServer:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()
