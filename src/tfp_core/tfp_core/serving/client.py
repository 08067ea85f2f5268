"""The robot's side of `tfp serve`. It needs neither the weights nor torch."""

from __future__ import annotations

import json
import re
import time
from dataclasses import dataclass
from typing import Any

import grpc

from tfp_core.config import TaskConfig
from tfp_core.errors import TfpError
from tfp_core.runtimes.base import Floats, Inference
from tfp_core.sensing.observation import Observation
from tfp_core.serving import wire

_DESCRIBE_TIMEOUT_S = 10.0

_CHANNEL_OPTIONS = [
    ("grpc.enable_http_proxy", 0),  # $https_proxy is for the internet, and would see the token
    ("grpc.use_local_subchannel_pool", 1),  # so that a new channel inherits no reconnection delay
]


@dataclass(frozen=True)
class Server:
    """A running `tfp serve`, as it described itself."""

    address: str
    identity: str  # of its checkpoint's content
    runtime: str


def _address(text: str) -> str:
    match = re.fullmatch(r"([\w.-]+|\[[\w:.%]+\])(?::(\d{1,5}))?", text, re.ASCII)
    port = int(match[2] or wire.DEFAULT_PORT) if match else 0
    if match is None or not 0 < port < 1 << 16:
        raise TfpError(f"'{text}' is not a server's address. Give HOST or HOST:PORT.")
    return f"{match[1]}:{port}"


def _connect(address: str) -> Any:
    return grpc.insecure_channel(f"dns:///{address}", _CHANNEL_OPTIONS)


def _call(channel: Any, method: str, data: bytes, timeout_s: float, identity: str = "") -> bytes:
    headers = (("authorization", f"Bearer {wire.token()}".strip()), ("tfp-checkpoint", identity))
    call = channel.unary_unary(f"/{wire.SERVICE}/{method}")
    return bytes(call(data, timeout=timeout_s, metadata=headers))


def _explain(error: Any, address: str, timeout_s: float) -> TfpError:
    codes = grpc.StatusCode
    causes = {
        codes.UNAVAILABLE: "cannot be reached. Check the network, and that `tfp serve` runs there.",
        codes.DEADLINE_EXCEEDED: f"gave no answer in {timeout_s:g} s. Check it and the network.",
        codes.UNIMPLEMENTED: f"does not speak {wire.SERVICE}. Run the same TFP on both sides.",
    }
    return TfpError(f"Server {address}: {causes.get(error.code(), error.details())}")


def describe(text: str) -> tuple[Server, Any]:
    """Ask the server at HOST[:PORT] about itself, and for the content of its checkpoint.json."""
    address = _address(text)
    with _connect(address) as channel:
        try:
            answer = json.loads(_call(channel, "Describe", b"", _DESCRIBE_TIMEOUT_S))
            server = Server(address, str(answer["identity"]), str(answer["runtime"]))
            return server, answer.get("whole_info") or answer["info"]
        except grpc.RpcError as error:
            raise _explain(error, address, _DESCRIBE_TIMEOUT_S) from None
        except (ValueError, KeyError, TypeError) as error:
            raise TfpError(f"Server {address}: does not answer as `tfp serve` does.") from error


class RemoteRuntime:
    """Queries on a server. Each ends within `timeout_s`, with its own answer or with an error."""

    def __init__(self, server: Server, config: TaskConfig, timeout_s: float) -> None:
        self.name = f"{server.runtime} at {server.address}"
        self._server, self._config, self._timeout_s = server, config, timeout_s
        self._channel = _connect(server.address)

    def _exchange(self, request: bytes) -> bytes:
        server, deadline_s = self._server, time.monotonic() + self._timeout_s
        try:
            return _call(self._channel, "Infer", request, self._timeout_s, server.identity)
        except grpc.RpcError as error:
            if error.code() != grpc.StatusCode.UNAVAILABLE:
                raise
        # A query changes nothing on the server, so it is safe to repeat on a new connection.
        self._channel = channel = _connect(server.address)
        return _call(channel, "Infer", request, deadline_s - time.monotonic(), server.identity)

    def infer(
        self,
        observation: Observation,
        memory: Floats,
        dt_s: float,
        noise: Floats,
        instruction: str,
        goal: Floats | None = None,
    ) -> Inference:
        asked = wire.Request(observation, memory, dt_s, noise, instruction, goal)
        request = wire.encode_request(asked)
        try:
            return wire.decode_reply(self._exchange(request), self._config)
        except grpc.RpcError as error:
            raise _explain(error, self._server.address, self._timeout_s) from None
