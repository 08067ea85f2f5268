"""Tuning: the states of a whole history, as one `forward` after another would give them."""

from __future__ import annotations

from collections.abc import Callable

from torch import Tensor, nn
from torch.nn import functional

from tfp_core.memory.base import MemoryStep
from tfp_core.memory.scan import scan_channelwise


def unroll_quickly(
    memory: nn.Module,
    update: Callable[[Tensor, Tensor, Tensor, Tensor], MemoryStep],
    weight: Tensor,
    bias: Tensor,
    features: Tensor,
    dt_s: Tensor,
    state: Tensor,
) -> Tensor:
    """`update` must treat each channel alone, and keep the state over padding's zero interval."""

    def step(state: Tensor, from_state: Tensor, from_features: Tensor, dt_s: Tensor) -> Tensor:
        candidate_logits, tau_logits = (from_features + from_state).chunk(2, dim=-1)
        return update(state, candidate_logits, tau_logits, dt_s).state

    # The features' share of the heads does not depend on the state, so it takes one product.
    input_weight, recurrent_weight = weight.split([features.shape[-1], state.shape[-1]], dim=1)
    inputs = (functional.linear(features, input_weight, bias), dt_s[..., None])
    return scan_channelwise(memory, step, state, recurrent_weight.t(), inputs)
