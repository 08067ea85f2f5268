"""The GPU host's side of `tfp serve`."""

from __future__ import annotations

import hmac
import ipaddress
import json
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import grpc
import numpy as np

from tfp_core.checkpoint import Checkpoint
from tfp_core.errors import TfpError
from tfp_core.runner import Runner
from tfp_core.runtimes import Runtime
from tfp_core.runtimes.base import Floats
from tfp_core.serving import wire
from tfp_core.serving.released import released_description

_MAX_CALLS = 64


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def required_token(host: str) -> str:
    """The token that a server on `host` demands: any that is set, and beyond loopback, one."""
    token = wire.token()
    if not token and not _is_loopback(host):
        raise TfpError(
            f"--host {host} is open to the network, which needs a token. Set the same "
            f"{wire.TOKEN_VARIABLE} here and on the robot computer (openssl rand -hex 16)."
        )
    return token


class InferenceServer:
    """Answers any number of clients, one query at a time. It listens once it has warmed up."""

    def __init__(self, checkpoint: Checkpoint, runtime: Runtime, host: str, port: int) -> None:
        self._token = required_token(host)
        self._checkpoint, self._runtime = checkpoint, runtime
        self._identity = checkpoint.identity
        # CUDA graphs belong to the thread that recorded them.
        self._worker = ThreadPoolExecutor(1, "inference")
        self._worker.submit(Runner(checkpoint, runtime=runtime).warm_up).result()
        methods = {"Describe": self._describe, "Infer": self._infer}
        handlers = {name: grpc.unary_unary_rpc_method_handler(f) for name, f in methods.items()}
        self._server = grpc.server(
            ThreadPoolExecutor(_MAX_CALLS, "call"),
            [grpc.method_handlers_generic_handler(wire.SERVICE, handlers)],
            options=[
                ("grpc.max_receive_message_length", wire.max_request_bytes(checkpoint.info.config)),
                ("grpc.so_reuseport", 0),  # or a second server would silently share the port
            ],
            maximum_concurrent_rpcs=_MAX_CALLS,
        )
        name = f"[{host}]" if ":" in host else host
        try:
            self.address = f"{name}:{self._server.add_insecure_port(f'{name}:{port}')}"
        except RuntimeError as error:
            self._worker.shutdown()
            raise TfpError(
                f"Cannot listen on {name}:{port}. The port is taken, or the address is not this "
                "computer's. Choose another with --port or --host."
            ) from error
        self._server.start()

    def wait(self) -> None:
        self._server.wait_for_termination()

    def close(self) -> None:
        self._server.stop(grace=None).wait()
        self._worker.shutdown(wait=False, cancel_futures=True)

    def _admit(self, context: Any) -> dict[str, str]:
        headers = dict(context.invocation_metadata())
        given, wanted = headers.get("authorization", ""), f"Bearer {self._token}"
        if self._token and not hmac.compare_digest(given.encode(), wanted.encode()):
            remedy = f"refuses this token. Set {wire.TOKEN_VARIABLE} as it is set there."
            context.abort(grpc.StatusCode.UNAUTHENTICATED, remedy)
        return headers

    def _describe(self, _: bytes, context: Any) -> bytes:
        self._admit(context)
        info = self._checkpoint.info
        answer = {
            "identity": self._identity,
            "runtime": self._runtime.name,
            "info": released_description(info),
            "whole_info": info.model_dump(mode="json"),
        }
        return json.dumps(answer).encode()

    def _answer(self, request: wire.Request, context: Any) -> bytes:
        # A client that has given up must not delay those that have not.
        given = request[:-1] if request.goal is None else request
        return wire.encode_reply(self._runtime.infer(*given)) if context.is_active() else b""

    def _check_goal(self, values: Floats) -> None:
        info = self._checkpoint.info
        for (name, bounds), value in zip(info.goal_ranges.items(), values, strict=True):
            if value not in np.array(bounds, np.float32):  # which may have been rounded outwards
                info.check_goal({name: float(value)}, whole=False)

    def _infer(self, data: bytes, context: Any) -> bytes:
        if self._admit(context).get("tfp-checkpoint") != self._identity:
            # One network's memory means nothing to another.
            remedy = "now serves another checkpoint. Start the client again."
            context.abort(grpc.StatusCode.FAILED_PRECONDITION, remedy)
        try:
            request = wire.decode_request(data, self._checkpoint.info.config)
            if request.goal is not None:
                self._check_goal(request.goal)
            return self._worker.submit(self._answer, request, context).result()
        except TfpError as error:
            context.abort(grpc.StatusCode.INVALID_ARGUMENT, str(error))
            raise
