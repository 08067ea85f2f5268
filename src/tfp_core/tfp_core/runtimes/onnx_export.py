"""Tracing a checkpoint's query into an ONNX graph."""

from __future__ import annotations

import copy
import io
import warnings
from pathlib import Path

import torch
from torch import Tensor, nn

from tfp_core.atomic import replacing
from tfp_core.backbones.diffusion import DiffusionBackbone
from tfp_core.backbones.diffusion.single_query import SingleQueryBackbone
from tfp_core.checkpoint import Checkpoint


class _FlatQuery(nn.Module):
    """The policy with tensors alone for inputs and outputs."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__()
        self.policy = copy.deepcopy(checkpoint.policy).cpu()
        if isinstance(self.policy.backbone, DiffusionBackbone):
            self.policy.backbone = SingleQueryBackbone(self.policy.backbone)
        self.cameras = [camera.name for camera in checkpoint.info.config.cameras]

    def forward(
        self, joints: Tensor, memory: Tensor, dt_s: Tensor, noise: Tensor, *images: Tensor
    ) -> tuple[Tensor, ...]:
        frames = self.policy.frames(dict(zip(self.cameras, images, strict=True)), joints, [""])
        chunk, step = self.policy(frames, memory, dt_s, noise)
        return chunk, *(part.clone() for part in step)


def export(checkpoint: Checkpoint, path: Path) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(trace(checkpoint))


def trace(checkpoint: Checkpoint) -> bytes:
    config = checkpoint.info.config
    joints = len(config.robot.joints)
    inputs = {
        "joints": torch.zeros(1, joints),
        "memory": checkpoint.policy.memory.initial_state(),
        "dt_s": torch.ones(1),
        "noise": torch.zeros(1, config.model.predicted_points, joints),
    }
    for camera in config.cameras:
        width, height = camera.size
        inputs[f"image_{camera.name}"] = torch.zeros(1, height, width, 3, dtype=torch.uint8)
    graph = io.BytesIO()
    with warnings.catch_warnings(), torch.no_grad():
        # The tracing exporter takes a second where the newer one takes tens, and warns of its age.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            _FlatQuery(checkpoint).eval(),
            tuple(inputs.values()),
            graph,  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=["actions", "state", "time_constants_s", "write_gains"],
            opset_version=17,
            dynamo=False,
        )
    return graph.getvalue()
