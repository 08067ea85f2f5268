"""Trading time for memory: running layers twice, and sharing the weights out among processes."""

from __future__ import annotations

from functools import partial
from typing import Any

import torch
from accelerate import Accelerator
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from tfp_core.config import TrainingConfig
from tfp_core.errors import TfpError


def checkpoint_activations(layers: list[nn.Module]) -> None:
    """Keep only each layer's inputs, and run it again when its gradient is due."""
    for layer in layers:
        layer.forward = partial(checkpoint, layer.forward, use_reentrant=False)


def why_not_sharded(recipe: TrainingConfig) -> str | None:
    if recipe.optimiser == "soap":
        return "training.optimiser=adamw, because soap rotates whole matrices"
    if recipe.precision == "fp16":
        return "training.precision=bf16 or fp32"
    if torch.__version__ < "2.7":
        return "torch 2.7 or later"
    return None


def shard(model: nn.Module, layers: list[nn.Module], accelerator: Accelerator) -> None:
    """Leave each process its part of every trained weight, and fetch a layer whole to run it.

    This is the FSDP2 that Accelerate's plug-in would apply. The plug-in does nothing on the CPU,
    and would run the memory in half precision. Frozen weights stay whole.
    """
    from torch.distributed.device_mesh import init_device_mesh
    from torch.distributed.fsdp import fully_shard

    mesh = init_device_mesh(accelerator.device.type, (accelerator.num_processes,))
    frozen = {weight for weight in model.parameters() if not weight.requires_grad}
    try:
        for module in (*layers, model):
            fully_shard(module, mesh=mesh, ignored_params=frozen)
    except ValueError as error:
        raise TfpError(f"This model cannot be sharded: {error} Unset training.shard.") from error


def own_part(tensor: Any) -> Tensor:
    """The memory that this process holds of a tensor, sharded or not."""
    detached = tensor.detach()
    part: Tensor = detached.to_local() if hasattr(detached, "to_local") else detached
    return part


def whole(tensor: Any) -> Tensor:
    """For a sharded tensor, every process must call this."""
    detached = tensor.detach()
    gathered: Tensor = detached.full_tensor() if hasattr(detached, "full_tensor") else detached
    return gathered


def placed_like(value: Tensor, weight: Any) -> Tensor:
    """A copy of a whole tensor on `weight`'s device, and sharded if that is."""
    value = value.to(weight.device, copy=True)
    if not (hasattr(weight, "placements") and value.shape == weight.shape):
        return value
    from torch.distributed.tensor import distribute_tensor

    return distribute_tensor(value, weight.device_mesh, weight.placements, src_data_rank=None)
