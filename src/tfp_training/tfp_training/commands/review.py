"""Play, judge, mark and trim takes and trials in a browser."""

from __future__ import annotations

import contextlib
import signal
from pathlib import Path
from typing import Annotated

import typer

from tfp_core.config import load_config
from tfp_core.errors import TfpError
from tfp_core.paths import expand_home
from tfp_core.review import Library
from tfp_core.web import LOOPBACK, PageServer, require_nicegui


def command(
    paths: Annotated[list[Path], typer.Argument(help="Bags, or folders of takes or trials.")],
    task: Annotated[
        str | None, typer.Option(help="Judge by this task or config file, not by the take's own.")
    ] = None,
    host: Annotated[
        str, typer.Option(help="The address to serve on; 0.0.0.0 lets a tablet in.")
    ] = LOOPBACK,
    port: Annotated[int, typer.Option(help="The port to serve on; 0 takes a free one.")] = 0,
) -> None:
    """Play, judge, mark and trim takes and trials in a browser. The bags never change."""
    for path in paths:
        if not expand_home(path).exists():
            raise TfpError(f"{path}: does not exist. Give a bag, or a folder of takes or trials.")
    config = load_config(task) if task else None
    require_nicegui()
    from tfp_core.review.page import review_page, review_router

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        contextlib.suppress(KeyboardInterrupt),
        contextlib.closing(Library(paths, config)) as library,
    ):
        routers = [review_router(library)]
        with PageServer(
            lambda: review_page(library), title="TFP review", routers=routers, host=host, port=port
        ) as server:
            library.watch()  # the first takes are read while the browser opens
            print(f"Open {server.url} in a browser. Ctrl-C ends the review.", flush=True)
            server.wait()
