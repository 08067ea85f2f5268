"""Tuning: a recurrence on a GPU, where launching a step's kernels takes longer than running them.

A block of steps is recorded once as a CUDA graph. A history then takes one launch for each block.
"""

from __future__ import annotations

import logging
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn

# Steps in a block: the shortest that holds the history, or else the longest.
_LENGTHS = (8, 32)

_log = logging.getLogger(__name__)
_blocks: WeakKeyDictionary[nn.Module, dict[Hashable, _Block]] = WeakKeyDictionary()
_also_on_cpu = False


@contextmanager
def also_on_cpu() -> Iterator[None]:
    """Use blocks on the CPU too. That is slower, and checks all of this file but the recording."""
    global _also_on_cpu  # noqa: PLW0603 (autograd's own threads must see it too)
    before, _also_on_cpu = _also_on_cpu, True
    try:
        yield
    finally:
        _also_on_cpu = before


def suits(state: Tensor) -> bool:
    return _also_on_cpu or not state.is_cpu


def _record(work: Callable[[], None], device: torch.device) -> Callable[[], None]:
    """A function that repeats `work`'s operations on the very same memory."""
    if device.type != "cuda":
        return work
    with torch.cuda.device(device):
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            work()  # cuBLAS sets itself up at first use, which cannot be recorded
        torch.cuda.current_stream().wait_stream(stream)
        graph = torch.cuda.CUDAGraph()
        try:
            # Other threads pin batches and talk to other processes meanwhile.
            with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
                work()
        except RuntimeError as error:
            _log.warning("The memory's steps cannot be a CUDA graph, and run slowly: %s", error)
            return work
    return graph.replay


@contextmanager
def holding(weights: Sequence[Tensor], values: Sequence[Tensor]) -> Iterator[None]:
    """Let `weights` use the memory of `values` for a while."""
    own = [weight.data for weight in weights]
    try:
        for weight, value in zip(weights, values, strict=True):
            weight.data = value
        yield
    finally:
        for weight, value in zip(weights, own, strict=True):
            weight.data = value


class _Block:
    """A graph reads fixed addresses, so all that it reads is copied into buffers of its own.

    That includes the weights, which move when they are averaged or sharded.
    """

    def __init__(
        self,
        step: Callable[..., Tensor],
        length: int,
        weights: Sequence[Tensor],
        state: Tensor,
        matrix: Tensor,
        inputs: Sequence[Tensor],
    ) -> None:
        self.weights = copies = [weight.detach().clone() for weight in weights]
        self.state = carried = state.new_zeros(state.shape)
        self.matrix = fixed = matrix.new_zeros(matrix.shape)
        self.inputs = rows = [values.new_zeros(length, *values.shape[1:]) for values in inputs]
        self.states = out = state.new_zeros(length, *state.shape)

        def work() -> None:
            states = [carried]
            with holding(weights, copies):
                for row in zip(*(values.unbind() for values in rows), strict=True):
                    states.append(step(states[-1], fixed, *row))
            torch.stack(states[1:], out=out)
            carried.copy_(states[-1])

        self.run = _record(work, state.device)


@torch.no_grad()
def sweep(
    owner: nn.Module,
    name: str,
    step: Callable[..., Tensor],
    state: Tensor,
    matrix: Tensor,
    inputs: Sequence[Tensor],
    weights: Sequence[Tensor] = (),
) -> Tensor:
    """Every state of `state = step(state, matrix, *inputs)`. Steps are the first axis.

    Only the first `step` that is given for an `owner` and `name` ever runs. It may read its
    arguments and `weights`, and nothing else that changes.
    """
    count = len(inputs[0])
    length = next((each for each in _LENGTHS if each >= count), _LENGTHS[-1])
    key = (name, length, state.device, state.dtype, state.shape)
    known = _blocks.setdefault(owner, {})
    if key not in known:
        with torch.inference_mode(False), torch.no_grad():
            known[key] = _Block(step, length, weights, state, matrix, inputs)
    block = known[key]
    torch._foreach_copy_([block.state, block.matrix, *block.weights], [state, matrix, *weights])
    states = state.new_empty(count, *state.shape)
    for start in range(0, count, length):
        # Only the last block can be short. Its spare steps run on old inputs, and are dropped.
        used = min(length, count - start)
        for buffer, values in zip(block.inputs, inputs, strict=True):
            buffer[:used] = values[start : start + used]
        block.run()
        states[start : start + used] = block.states[:used]
    return states
