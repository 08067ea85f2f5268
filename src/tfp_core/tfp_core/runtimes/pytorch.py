"""Queries in PyTorch."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import nullcontext

import numpy as np
import torch
from torch import Tensor

from tfp_core.checkpoint import Checkpoint
from tfp_core.errors import TfpError
from tfp_core.gpus import gpu_trouble
from tfp_core.runtimes.base import Floats, Inference
from tfp_core.sensing.observation import Observation


def usable_device(name: str) -> torch.device:
    """The device called `name`, once it has shown that it can compute."""
    try:
        return torch.zeros(1, device=name).add(1).device
    except (RuntimeError, AssertionError, ImportError) as error:
        if name.startswith("cuda") and (trouble := gpu_trouble()):
            raise TfpError(f"{trouble} Or use device 'cpu'.") from error
        cause = str(error).splitlines()[0]
        raise TfpError(f"Device '{name}' is not usable: {cause}. Use 'cpu'.") from error


class TorchRuntime:
    """Eager PyTorch, or on a GPU the same kernels replayed as CUDA graphs."""

    def __init__(
        self, checkpoint: Checkpoint, device: str, threads: int, cuda_graphs: bool = False
    ) -> None:
        self._device = usable_device(device)
        self._threads = threads
        self._policy = checkpoint.policy.to(self._device)
        self._query: Callable[..., tuple[Tensor, tuple[Tensor, ...]]] = self._policy
        self.name = f"torch on {self._device}"
        # In float32, a large model would leave a GPU's tensor cores idle.
        config = checkpoint.info.config
        mixed = config.model.backbone.large and config.training.precision == "bf16"
        self._mixed = mixed and self._device.type == "cuda"
        if cuda_graphs and self._device.type == "cuda":
            self._query = torch.compile(self._policy, backend="cudagraphs")
            self.name += " with CUDA graphs"

    def _batch_of_one(self, array: np.ndarray) -> Tensor:
        return torch.tensor(array, device=self._device)[None]

    @torch.no_grad()
    def infer(
        self,
        observation: Observation,
        memory: Floats,
        dt_s: float,
        noise: Floats,
        instruction: str,
        goal: Floats | None = None,
    ) -> Inference:
        if torch.get_num_threads() != self._threads:  # the setting is per calling thread
            torch.set_num_threads(self._threads)
        one = self._batch_of_one
        images = {name: one(image) for name, image in observation.images.items()}
        joints = one(observation.state).float()
        values = None if goal is None else one(goal)
        frames = self._policy.frames(images, joints, [instruction], goal=values)
        interval = one(np.array(dt_s, np.float32))
        with torch.autocast("cuda", torch.bfloat16) if self._mixed else nullcontext():
            chunk, step = self._query(frames, one(memory), interval, one(noise))
        return Inference(*(tensor[0].float().cpu().numpy() for tensor in (chunk, *step)))
