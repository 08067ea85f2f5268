"""What a pass keeps for its gradient, measured by a forward pass that keeps none of it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple
from weakref import WeakSet

import torch
from torch import Tensor, nn
from torch.autograd.graph import saved_tensors_hooks

from tfp_training.training.batches import Batch
from tfp_training.training.loss import HistoryLoss

# An operation's backward pass holds its result's gradient, its input's, and a workspace.
_TEMPORARIES = 3


class Activations(NamedTuple):
    """In bytes, with the weights' copies in half precision."""

    plain: int = 0
    checkpointed: int = 0


class _Tally:
    """Adds up the distinct memory that autograd asks to keep, by the layer that is running."""

    def __init__(self, model: nn.Module) -> None:
        self.by_layer: dict[nn.Module | None, int] = {None: 0}
        self.inputs = 0  # of the layers
        self.largest = 0  # of those that get a gradient
        self._running: nn.Module | None = None
        owned = (*model.parameters(), *model.buffers())
        self._seen = WeakSet(tensor.untyped_storage() for tensor in owned)
        self._seen_inputs: WeakSet[torch.UntypedStorage] = WeakSet()

    def count(self, tensor: Tensor) -> None:
        if (storage := tensor.untyped_storage()) not in self._seen:
            self._seen.add(storage)
            self.by_layer[self._running] += storage.nbytes()
            self.largest = max(self.largest, storage.nbytes() * tensor.requires_grad)

    def count_and_keep(self, tensor: Tensor) -> Tensor:
        self.count(tensor)
        return tensor.detach()

    def enter(self, layer: nn.Module, inputs: tuple[Any, ...]) -> None:
        self._running = layer
        self.by_layer.setdefault(layer, 0)
        for storage in (value.untyped_storage() for value in inputs if isinstance(value, Tensor)):
            if storage not in self._seen_inputs:
                self._seen_inputs.add(storage)
                self.inputs += storage.nbytes()

    def leave(self, *_: object) -> None:
        self._running = None


@contextmanager
def _watched(loss: HistoryLoss, tally: _Tally) -> Iterator[None]:
    memory = loss.policy.memory
    unroll = memory.unroll

    def unroll_keeping(*arguments: Any) -> Tensor:
        # The scan takes derivatives on its way forward, so it needs what it has saved.
        with saved_tensors_hooks(tally.count_and_keep, lambda tensor: tensor):
            return unroll(*arguments)

    with ExitStack() as stack:
        for layer in loss.policy.backbone.layers():
            stack.enter_context(layer.register_forward_pre_hook(tally.enter))
            stack.enter_context(layer.register_forward_hook(tally.leave))
        vars(memory)["unroll"] = unroll_keeping
        stack.callback(vars(memory).pop, "unroll")
        stack.enter_context(saved_tensors_hooks(tally.count, lambda nothing: nothing))
        yield


def measure_activations(loss: HistoryLoss, batch: Batch) -> Activations:
    """Leaves the model and the random generators as they were."""
    device = batch.dt_s.device
    buffers = [(buffer, buffer.clone()) for buffer in loss.buffers()]
    tally = _Tally(loss)
    gpus = [device] if device.type == "cuda" else []
    with torch.random.fork_rng(gpus, device_type="cuda"), _watched(loss, tally):
        loss(batch, loss.policy.memory.initial_state(len(batch.dt_s), device))
    for buffer, before in buffers:
        buffer.copy_(before)
    outside = tally.by_layer.pop(None) + _TEMPORARIES * tally.largest
    inside = tally.by_layer.values()
    plain = outside + sum(inside)
    return Activations(plain, min(plain, outside + tally.inputs + max(inside, default=0)))
