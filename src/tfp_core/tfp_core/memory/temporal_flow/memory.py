"""The Temporal Flow memory (arXiv 2610.20524, section 3.2 and appendix A.2).

From the features x, the previous state h and the measured interval Δ:

    ĥ = tanh(W_h [x; h])    τ = positive(W_τ [x; h])    k = exp(-Δ / τ)    h ← k h + (1 - k) ĥ
"""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional

from tfp_core.memory.base import Memory, MemoryStep
from tfp_core.memory.temporal_flow.unrolling import unroll_quickly
from tfp_core.memory.time_scales import spread_time_constants_s

SOFTPLUS_FLOOR_S = 1e-6


def relax(state: Tensor, candidate: Tensor, time_constants_s: Tensor, dt_s: Tensor) -> MemoryStep:
    """Move `state` toward `candidate` for `dt_s` seconds. The write gain is 1 - k."""
    write_gains = 1 - torch.exp(-dt_s / time_constants_s)
    return MemoryStep(torch.lerp(state, candidate, write_gains), time_constants_s, write_gains)


class TemporalFlowMemory(Memory):
    """Two linear heads give a candidate and time constants; elapsed time alone moves the state.

    With `tau_bounds_s` (shortest, longest), a sigmoid keeps the time constants in that range, over
    which they start spread geometrically. Without it they are a softplus.
    """

    def __init__(
        self,
        feature_width: int,
        channels: int = 128,
        tau_bounds_s: tuple[float, float] | None = None,
    ) -> None:
        super().__init__(channels)
        self.tau_bounds_s = tau_bounds_s
        self.candidate_head = nn.Linear(feature_width + channels, channels)
        self.tau_head = nn.Linear(feature_width + channels, channels)
        nn.init.zeros_(self.tau_head.weight)
        if tau_bounds_s is not None:
            low, high = tau_bounds_s
            start_s = spread_time_constants_s(tau_bounds_s, channels)
            self.tau_head.bias.data = torch.logit((start_s - low) / (high - low))

    def forward(self, features: Tensor, state: Tensor, dt_s: Tensor) -> MemoryStep:
        logits = functional.linear(torch.cat([features, state], -1), *self._heads())
        candidate_logits, tau_logits = logits.split(self.channels, dim=-1)
        return self._update(state, candidate_logits, tau_logits, dt_s[..., None])

    def _update(
        self, state: Tensor, candidate_logits: Tensor, tau_logits: Tensor, dt_s: Tensor
    ) -> MemoryStep:
        return relax(state, torch.tanh(candidate_logits), self._time_constants_s(tau_logits), dt_s)

    def _time_constants_s(self, tau_logits: Tensor) -> Tensor:
        if self.tau_bounds_s is None:
            return functional.softplus(tau_logits) + SOFTPLUS_FLOOR_S
        low, high = self.tau_bounds_s
        return low + (high - low) * torch.sigmoid(tau_logits)

    def _heads(self) -> tuple[Tensor, Tensor]:
        """The weight and the bias of both heads as one layer, the candidate's rows first."""
        weight = torch.cat([self.candidate_head.weight, self.tau_head.weight])
        bias = torch.cat([self.candidate_head.bias, self.tau_head.bias])
        return weight.float(), bias.float()

    def _unroll(self, features: Tensor, dt_s: Tensor, valid: Tensor, state: Tensor) -> Tensor:
        return unroll_quickly(self, self._update, *self._heads(), features, dt_s, state)
