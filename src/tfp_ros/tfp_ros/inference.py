"""How a checkpoint runs live. Bring-up checks this before it starts the policy node."""

from __future__ import annotations

from typing import Annotated, Literal

from pydantic import Field

from tfp_core.checkpoint import Checkpoint, load_checkpoint
from tfp_core.checkpoint.store import SERVER_PREFIX
from tfp_core.config import Section
from tfp_core.config.ranges import Within
from tfp_core.errors import TfpError
from tfp_core.sensing.stamps import SILENCE_LIMIT_S

TimeLimit = Annotated[float, Within(0.01, 120, "seconds")]


class InferenceSettings(Section):
    """The policy node's parameters that are also arguments of the launch files."""

    synchronizer: Literal["aligner", "message_filters"] = Field(
        "aligner", description="Pair streams by training's rule, or by ApproximateTimeSynchronizer."
    )
    runtime: Literal["auto", "onnx", "torch"] = Field(
        "auto", description="auto: ONNX Runtime on the CPU, CUDA graphs on a GPU. torch: eager."
    )
    device: str = Field("cpu", description="cpu, or a GPU such as cuda.")
    threads: int = Field(1, ge=1, description="CPU threads for one query.")
    server: str = Field(
        "", description="HOST:PORT of a `tfp serve`, whose checkpoint runs in place of a local one."
    )
    server_timeout_s: TimeLimit = Field(
        2.0, description="A server that takes longer over one query ends the episode."
    )
    clock_scale: float = Field(1.0, gt=0, description="Multiplies the intervals that memory gets.")
    inference_delay_s: float = Field(
        0.0, ge=0, description="A fault to try: each query takes this long, on the node's clock."
    )
    silence_limit_s: TimeLimit = Field(
        SILENCE_LIMIT_S, description="This long without an observation ends the episode."
    )
    slow_query_limit: int = Field(
        3, ge=0, description="This many intervals in a row too long for the task end it. 0: go on."
    )
    allow_simulated_checkpoint: bool = Field(
        False, description="Let a checkpoint that was trained in simulation drive a real arm."
    )

    def source(self, checkpoint: str) -> str:
        """The server's checkpoint if there is a server, and otherwise `checkpoint`."""
        return (
            SERVER_PREFIX + self.server.removeprefix(SERVER_PREFIX) if self.server else checkpoint
        )


def load_live_checkpoint(name: str) -> Checkpoint:
    """Open a checkpoint that can run against a clock."""
    checkpoint = load_checkpoint(name)
    if checkpoint.info.config.model.lockstep:
        raise TfpError(
            f"{name}: has model.lockstep, so it is for a simulator that waits for each query. "
            "Judge it with `tfp evaluate-libero` or `tfp replay`."
        )
    return checkpoint
