"""The console's page, served from a thread of its own."""

from __future__ import annotations

from pathlib import Path

from fastapi import APIRouter, WebSocket
from nicegui import ui

from tfp_console.browser_view.encoding import Encoder
from tfp_console.browser_view.feed import Feed
from tfp_console.browser_view.tabs import Tabs
from tfp_console.parameters import ConsoleParameters
from tfp_console.snapshot import Snapshot
from tfp_core.config import TaskConfig
from tfp_core.review import Library
from tfp_core.review.page import review_panel, review_router
from tfp_core.web import PageServer, look

_STYLE = Path(__file__).with_name("console.css").read_text(encoding="utf-8")


class _Console(
    ui.element, component="tfp_console.vue", dependencies=["tfp_link.js", "tfp_driving.js"]
):
    """The whole page. It draws from its own socket, and its slot holds the review."""


class BrowserView:
    """The node replaces `snapshot` and collects from `tabs`. It never waits for a browser."""

    def __init__(self, settings: ConsoleParameters, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self.tabs = Tabs()
        self._settings = settings
        self._encoder = Encoder()
        self._feeds: tuple[Feed, ...] = ()
        router = APIRouter()
        router.add_api_websocket_route("/live", self._serve)
        routers = [router]
        self._library: Library | None = None
        if isinstance(snapshot.config, TaskConfig) and settings.mode != "robot":
            self._library = Library([settings.output], snapshot.config, self._being_recorded)
            routers.append(review_router(self._library))
        self._server = PageServer(
            self._draw,
            title=f"{snapshot.config.name} · TFP console",
            routers=routers,
            host=settings.console_host,
            port=settings.console_port,
        ).start()

    @property
    def url(self) -> str:
        return self._server.url

    @property
    def shows_cameras(self) -> bool:
        return any(feed.view == "cameras" for feed in self._feeds)

    def _being_recorded(self) -> Path | None:
        take = self.snapshot.recorder.get("take")
        return Path(take) if take else None

    async def _serve(self, socket: WebSocket, tab: str) -> None:
        feed = Feed(socket, tab, self.tabs, self._encoder, lambda: self.snapshot)
        self._feeds += (feed,)
        try:
            await feed.run()
        finally:
            self._feeds = tuple(other for other in self._feeds if other is not feed)

    def _draw(self) -> None:
        look.apply()
        ui.add_head_html(f"<style>{_STYLE}</style>")
        console = _Console()
        tab = ui.context.client.id
        console.props["tab"] = tab
        console.props["first-view"] = self._settings.view
        console.props["has-review"] = self._library is not None
        if self._library is not None:
            with console, look.box("tfp-main"):
                # The names of a page's connections begin with the page's own.
                review_panel(self._library, lambda: (self.tabs.in_control or "").startswith(tab))

    def close(self) -> None:
        self._server.stop()
        if self._library is not None:
            self._library.close()
