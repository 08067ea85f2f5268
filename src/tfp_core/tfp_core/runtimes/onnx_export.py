"""Tracing a checkpoint's query into an ONNX graph."""

from __future__ import annotations

import copy
import io
import sys
import warnings
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from torch import Tensor, nn

from tfp_core.checkpoint import Checkpoint
from tfp_core.config import TaskConfig
from tfp_core.runtimes.base import CannotExport

_OUTPUTS = ["actions", "state", "time_constants_s", "write_gains"]
_VERIFIED_INTERVALS_S = (0.1, 0.02, 0.4, 1.5)
_TOLERANCE = 1e-3
# The tracer also warns of shapes that become numbers, and these packages convert nothing else.
_VETTED_PACKAGES = ("tfp_core", "torch", "transformers", "ncps")


class _FlatQuery(nn.Module):
    """The policy with tensors alone for inputs and outputs."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__()
        self.policy = copy.deepcopy(checkpoint.policy).cpu()
        self.policy.backbone = self.policy.backbone.for_export()
        self.cameras = [camera.name for camera in checkpoint.info.config.cameras]
        self.instruction = checkpoint.info.config.instruction

    def forward(
        self, joints: Tensor, memory: Tensor, dt_s: Tensor, noise: Tensor, *more: Tensor
    ) -> tuple[Tensor, ...]:
        """`more` is each camera's image, and then the goal if the task has one."""
        by_camera = dict(zip(self.cameras, more, strict=False))
        goal = more[-1] if len(more) > len(self.cameras) else None
        frames = self.policy.frames(by_camera, joints, [self.instruction], goal=goal)
        chunk, step = self.policy(frames, memory, dt_s, noise)
        return chunk, *(part.clone() for part in step)


def _sample_inputs(config: TaskConfig, seed: int) -> dict[str, Tensor]:
    generator = torch.Generator().manual_seed(seed)
    joints = len(config.robot.joints)
    inputs = {
        "joints": torch.rand(1, joints, generator=generator),
        "memory": torch.zeros(1, config.model.memory.state_width),
        "dt_s": torch.ones(1),
        "noise": torch.randn(1, config.model.predicted_points, joints, generator=generator),
    }
    for camera in config.cameras:
        width, height = camera.size
        pixels = torch.randint(256, (1, height, width, 3), generator=generator)
        inputs[f"image_{camera.name}"] = pixels.to(torch.uint8)
    if config.goals:
        lowest, highest = torch.tensor(list(config.goals.values())).t()
        inputs["goal"] = lowest.lerp(highest, torch.rand(len(lowest), generator=generator))[None]
    return inputs


@torch.no_grad()
def _trace(query: _FlatQuery, config: TaskConfig) -> tuple[bytes, list[warnings.WarningMessage]]:
    inputs = _sample_inputs(config, seed=0)
    graph = io.BytesIO()
    with warnings.catch_warnings(record=True) as raised:
        # The tracing exporter takes a second where the newer one takes tens, and warns of its age.
        warnings.simplefilter("always")
        torch.onnx.export(
            query,
            tuple(inputs.values()),
            graph,  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=_OUTPUTS,
            opset_version=17,
            dynamo=False,
        )
    return graph.getvalue(), raised


def trace(checkpoint: Checkpoint) -> bytes:
    """The graph of a policy whose parts are all built in."""
    graph, _ = _trace(_FlatQuery(checkpoint).eval(), checkpoint.info.config)
    return graph


def _require_no_frozen_values(raised: list[warnings.WarningMessage]) -> None:
    """A trace keeps one side of an `if` on a tensor, and one value of a `float(tensor)`."""
    packages = [sys.modules[name] for name in _VETTED_PACKAGES if name in sys.modules]
    vetted = {Path(folder).resolve() for package in packages for folder in package.__path__}
    for warning in raised:
        is_vetted = not vetted.isdisjoint(Path(warning.filename).resolve().parents)
        if str(warning.message).startswith("Converting a tensor") and not is_vetted:
            raise ValueError(
                f"{warning.filename}, line {warning.lineno}, turns a tensor into a Python value"
            )


@torch.no_grad()
def _require_same_outputs(graph: bytes, query: _FlatQuery, config: TaskConfig) -> None:
    """Over a short episode, on other inputs than those that were traced."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # a failure is reported once, by the caller
    session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    state = query.policy.memory.initial_state()
    query.instruction = "another task"  # the graph has no input for it, so it must not matter
    for seed, dt_s in enumerate(_VERIFIED_INTERVALS_S, start=1):
        inputs = _sample_inputs(config, seed) | {"memory": state, "dt_s": torch.tensor([dt_s])}
        feed = {item.name: inputs[item.name].numpy() for item in session.get_inputs()}
        exported = session.run(None, feed)
        eager = query(*inputs.values())
        for name, found, expected in zip(_OUTPUTS, exported, eager, strict=True):
            if not np.allclose(found, expected.numpy(), rtol=_TOLERANCE, atol=_TOLERANCE):
                raise ValueError(f"the graph's {name} and PyTorch's differ")
        state = eager[1]


def trace_and_verify(checkpoint: Checkpoint) -> bytes:
    """The graph of a policy that has a plug-in, or `CannotExport` if it would act differently."""
    config = checkpoint.info.config
    query = _FlatQuery(checkpoint).eval()
    try:
        graph, raised = _trace(query, config)
        _require_no_frozen_values(raised)
        _require_same_outputs(graph, query, config)
    except Exception as error:  # the exporter's and the runtime's errors have no common base
        cause = str(error).partition("\n")[0].rstrip(".")
        raise CannotExport(f"{checkpoint.path}: cannot be exported to ONNX: {cause}.") from error
    return graph
