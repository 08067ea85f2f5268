"""Answer a checkpoint's queries for other computers, without ROS."""

import signal
import sys
from contextlib import closing, suppress
from typing import Annotated

import typer

from tfp_core.checkpoint import load_checkpoint
from tfp_core.checkpoint.store import SERVER_PREFIX
from tfp_core.errors import TfpError
from tfp_core.runtimes import make_runtime
from tfp_core.serving.server import InferenceServer, required_token
from tfp_core.serving.wire import DEFAULT_PORT


def command(
    checkpoint: Annotated[str, typer.Argument(help="A folder, or a shipped checkpoint's name.")],
    host: Annotated[
        str, typer.Option(help="Address to listen on. Beyond loopback, set TFP_SERVE_TOKEN.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = DEFAULT_PORT,
    device: Annotated[str, typer.Option(help="cpu, or a GPU such as cuda.")] = "cpu",
    runtime: Annotated[str, typer.Option(help="auto, onnx or torch.")] = "auto",
    threads: Annotated[int, typer.Option(min=1, help="CPU threads for one query.")] = 1,
) -> None:
    """Answer a checkpoint's queries for other computers, without ROS.

    Launch files take server:=HOST:PORT, and other verbs tfp://HOST:PORT as their checkpoint.
    """
    required_token(host)  # before minutes of loading
    if checkpoint.startswith(SERVER_PREFIX):
        raise TfpError(f"{checkpoint} is a server already. Give a checkpoint's folder.")
    loaded = load_checkpoint(checkpoint)
    engine = make_runtime(loaded, runtime, device, threads)
    with closing(InferenceServer(loaded, engine, host, port)) as server:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with suppress(KeyboardInterrupt):
            print(f"Serving {loaded.path} ({engine.name}). Ctrl-C stops it.", file=sys.stderr)
            print(f"{SERVER_PREFIX}{server.address}", flush=True)
            server.wait()
