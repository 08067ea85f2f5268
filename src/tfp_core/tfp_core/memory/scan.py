"""Tuning: recurrences over whole histories, without an autograd graph for every step.

A step is a few small operations, so recording them costs several times more than doing them. Here
the states are found with no graph, and the gradient returns through a loop of its own. On a GPU,
neither loop runs in Python.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from tfp_core.memory import blocks


def _step_back(
    total: Tensor, transposed: Tensor, gradient: Tensor, by_state: Tensor, by_product: Tensor
) -> Tensor:
    earlier = gradient.addcmul(total, by_state)
    return earlier.addmm_((total[:, None] * by_product).flatten(1), transposed)


class _ThroughTime(torch.autograd.Function):
    """Gives each step the gradient that reaches it through all later ones, besides its own."""

    @staticmethod
    def forward(
        ctx: Any, memory: nn.Module, steps: Tensor, states: Tensor, *derivatives: Tensor
    ) -> Tensor:
        ctx.memory = memory
        ctx.save_for_backward(*derivatives)
        return states.clone()

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        by_state, by_product, recurrent = ctx.saved_tensors
        if blocks.suits(gradient):
            inputs = [values.flip(0) for values in (gradient[:-1], by_state[1:], by_product[1:])]
            last = gradient[-1]
            earlier = blocks.sweep(ctx.memory, "back", _step_back, last, recurrent.t(), inputs)
            return None, torch.cat([earlier.flip(0), last[None]]), None, None, None, None
        totals = gradient.clone(memory_format=torch.contiguous_format)
        transposed = recurrent.t().contiguous()
        rows = totals.unbind()
        broadcast_rows = totals[:, :, None].unbind()
        state_slopes = by_state.unbind()
        product_slopes = by_product.unbind()
        for step in range(len(rows) - 1, 0, -1):
            earlier = rows[step - 1].addcmul_(rows[step], state_slopes[step])
            earlier.addmm_((broadcast_rows[step] * product_slopes[step]).flatten(1), transposed)
        return None, totals, None, None, None, None


def _states(
    memory: nn.Module,
    update: Callable[..., Tensor],
    state: Tensor,
    recurrent: Tensor,
    *inputs: Tensor,
) -> Tensor:
    if blocks.suits(state):

        def step(state: Tensor, recurrent: Tensor, *step_inputs: Tensor) -> Tensor:
            return update(state, state @ recurrent, *step_inputs)

        weights = list(memory.parameters())
        return blocks.sweep(memory, "forward", step, state, recurrent, inputs, weights)
    states = []
    with torch.inference_mode():
        for step_inputs in zip(*(values.unbind() for values in inputs), strict=True):
            state = update(state, state @ recurrent, *step_inputs)
            states.append(state)
    return torch.stack(states)


def scan_channelwise(
    memory: nn.Module,
    update: Callable[..., Tensor],
    state: Tensor,
    recurrent: Tensor,
    inputs: Sequence[Tensor],
) -> Tensor:
    """Every state of `state = update(state, state @ recurrent, *inputs)`: (batch, steps, C).

    `recurrent` is (C, K * C), and each input is (batch, steps, any). Channel c of `update` may
    depend only on channel c of the state and of the K blocks of the product, which lets one pass
    over all steps at once give every step's derivatives. Besides its arguments it may read only
    the weights of `memory`.
    """
    inputs = [values.transpose(0, 1) for values in inputs]
    detached = [values.detach() for values in (state, recurrent.contiguous(), *inputs)]
    states = _states(memory, update, *detached)
    if torch.is_grad_enabled():
        previous = torch.cat([state[None], states[:-1]]).requires_grad_()
        direct = previous.view_as(previous)  # so that its derivative leaves out the product's
        product = previous @ recurrent
        steps = update(direct, product, *inputs)
        by_state, by_product = torch.autograd.grad(
            steps, (direct, product), torch.ones_like(steps), retain_graph=True
        )
        by_blocks = by_product.unflatten(-1, (-1, state.shape[-1]))
        states = _ThroughTime.apply(memory, steps, states, by_state, by_blocks, recurrent.detach())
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
        rows = totals.unbind()
        conjugates = factors.conj().resolve_conj().unbind()
        for step in range(len(conjugates), 0, -1):
            rows[step - 1].addcmul_(conjugates[step - 1], rows[step])
        return totals[0], totals[1:] * states[:-1].conj(), totals[1:]


def _scan_by_doubling(state: Tensor, factors: Tensor, terms: Tensor) -> Tensor:
    """All steps at once: each round joins every step to as many earlier ones as it has already."""
    span = 1
    while span < len(terms):
        terms = torch.cat([terms[:span], terms[span:] + factors[span:] * terms[:-span]])
        factors = torch.cat([factors[:span], factors[span:] * factors[:-span]])
        span *= 2
    return terms + factors * state


def scan_linear(state: Tensor, factors: Tensor, terms: Tensor) -> Tensor:
    """Every state of `state = factor * state + term`, real or complex. Steps are the first axis."""
    if blocks.suits(state):
        return _scan_by_doubling(state, factors, terms)
    states: Tensor = _LinearScan.apply(state, factors, terms)
    return states
