"""Choosing a runtime for a checkpoint and a device."""

from __future__ import annotations

import logging

from tfp_core.checkpoint import Checkpoint
from tfp_core.errors import TfpError, suggest
from tfp_core.runtimes.base import CannotExport, Runtime

RUNTIMES = ("auto", "onnx", "torch")


def make_runtime(
    checkpoint: Checkpoint,
    runtime: str = "auto",
    device: str = "cpu",
    threads: int = 1,
    server_timeout_s: float = 60.0,
) -> Runtime:
    """`auto` is ONNX Runtime on the CPU and PyTorch with CUDA graphs on a GPU; `torch` is eager.

    A policy that cannot be exported, such as pi0.5, is always eager. A served checkpoint runs
    however its server does.
    """
    if runtime not in RUNTIMES:
        raise TfpError(f"There is no runtime '{runtime}'. {suggest(runtime, RUNTIMES)}")
    if checkpoint.server is not None:
        if (runtime, device) != ("auto", "cpu"):
            raise TfpError("The server chooses the runtime and device. Give them to `tfp serve`.")
        from tfp_core.serving.client import RemoteRuntime

        return RemoteRuntime(checkpoint.server, checkpoint.info.config, server_timeout_s)
    model = checkpoint.info.config.model
    for section in (model.backbone, model.memory):
        if section.exportable:
            continue
        if runtime == "onnx":
            raise TfpError(
                f"The {section.plugins.noun} '{section.kind}' does not run in ONNX Runtime. "
                "Use runtime auto."
            )
        runtime = "torch"
    if runtime == "onnx" and device != "cpu":
        raise TfpError(f"The onnx runtime runs on the CPU, not on '{device}'. Use runtime auto.")
    if runtime != "torch" and device == "cpu":
        from tfp_core.runtimes.onnx import OnnxRuntime

        try:
            return OnnxRuntime(checkpoint, threads)
        except CannotExport as error:
            if runtime == "onnx":
                raise TfpError(f"{error} Use runtime auto.") from error
            logging.getLogger(__name__).warning("%s Queries run in PyTorch.", error)
    from tfp_core.runtimes.pytorch import TorchRuntime

    return TorchRuntime(checkpoint, device, threads, cuda_graphs=runtime == "auto")
