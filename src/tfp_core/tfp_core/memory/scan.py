"""Recurrences over whole histories, without an autograd graph for every step.

A step is a few small operations, so recording them costs several times more than doing them. Here
the states are found with no graph, and the gradient returns through a loop of its own.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.autograd.function import once_differentiable


class _ThroughTime(torch.autograd.Function):
    """Gives each step the gradient that reaches it through all later ones, besides its own."""

    @staticmethod
    def forward(ctx: Any, steps: Tensor, states: Tensor, *derivatives: Tensor) -> Tensor:
        ctx.save_for_backward(*derivatives)
        return states.clone()

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        by_state, by_recalled, recurrent = ctx.saved_tensors
        totals = gradient.clone(memory_format=torch.contiguous_format)
        returning = recurrent.t().contiguous()
        rows, direct, gated = totals.unbind(), by_state.unbind(), by_recalled.unbind()
        spread = totals[:, :, None].unbind()
        for step in range(len(rows) - 1, 0, -1):
            earlier = rows[step - 1].addcmul_(rows[step], direct[step])
            earlier.addmm_((spread[step] * gated[step]).flatten(1), returning)
        return totals, None, None, None, None


def _states(
    update: Callable[..., Tensor], state: Tensor, recurrent: Tensor, *inputs: Tensor
) -> Tensor:
    with torch.inference_mode():
        found = [state]
        for given in zip(*(values.unbind() for values in inputs), strict=True):
            found.append(update(found[-1], found[-1] @ recurrent, *given))
    return torch.stack(found[1:])


def _states_in_numpy(
    update: Callable[..., NDArray[Any]], state: Tensor, recurrent: Tensor, *inputs: Tensor
) -> Tensor:
    # The product stays in PyTorch: NumPy's would start threads that fight with PyTorch's own.
    state, recalled = state.clone(), state.new_empty(len(state), recurrent.shape[1])
    state_array, recalled_array, found = state.numpy(), recalled.numpy(), []
    with np.errstate(all="ignore"):  # as in PyTorch; a loss that is not finite is reported
        for given in zip(*(values.numpy() for values in inputs), strict=True):
            torch.mm(state, recurrent, out=recalled)
            found.append(update(state_array, recalled_array, *given))
            state_array[:] = found[-1]
    return torch.from_numpy(np.stack(found))


def scan_channelwise(
    update: Callable[..., Tensor],
    state: Tensor,
    recurrent: Tensor,
    inputs: Sequence[Tensor],
    numpy_update: Callable[..., NDArray[Any]] | None = None,
) -> Tensor:
    """Every state of `state = update(state, state @ recurrent, *inputs)`: (batch, steps, C).

    `recurrent` is (C, K * C), and each input is (batch, steps, any). Channel c of `update` may
    depend only on channel c of the state and of the K blocks of the product, which lets one pass
    over all steps at once give every step's derivatives.

    `numpy_update` is the same function on arrays. On the CPU it finds the states about twice as
    fast, since a step's time goes into calling its operations.
    """
    inputs = [values.transpose(0, 1) for values in inputs]
    given = [x.detach() for x in (state, recurrent.contiguous(), *inputs)]
    if numpy_update is not None and state.is_cpu:
        states = _states_in_numpy(numpy_update, *given)
    else:
        states = _states(update, *given)
    if torch.is_grad_enabled():
        before = torch.cat([state[None], states[:-1]]).requires_grad_()
        kept, recalled = before.view_as(before), before @ recurrent
        steps = update(kept, recalled, *inputs)
        by_state, by_recalled = torch.autograd.grad(
            steps, (kept, recalled), torch.ones_like(steps), retain_graph=True
        )
        blocks = by_recalled.unflatten(-1, (-1, state.shape[-1]))
        states = _ThroughTime.apply(steps, states, by_state, blocks, recurrent.detach())
    return states.transpose(0, 1)


class _LinearScan(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, state: Tensor, factors: Tensor, terms: Tensor) -> Tensor:
        states = torch.cat([state[None], terms])
        rows = states.unbind()
        for before, after, factor in zip(rows, rows[1:], factors.unbind(), strict=False):
            after.addcmul_(factor, before)
        ctx.save_for_backward(states, factors)
        return states[1:]

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        states, factors = ctx.saved_tensors
        totals = torch.cat([torch.zeros_like(states[:1]), gradient])
        rows, returning = totals.unbind(), factors.conj().resolve_conj().unbind()
        for step in range(len(returning), 0, -1):
            rows[step - 1].addcmul_(returning[step - 1], rows[step])
        return totals[0], totals[1:] * states[:-1].conj(), totals[1:]


def scan_linear(state: Tensor, factors: Tensor, terms: Tensor) -> Tensor:
    """Every state of `state = factor * state + term`, real or complex. Steps are the first axis."""
    states: Tensor = _LinearScan.apply(state, factors, terms)
    return states
