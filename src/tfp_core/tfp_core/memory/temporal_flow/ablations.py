"""The Temporal Flow memory with one part changed (the paper's appendices D.2 to D.4).

Under one seed each starts from the same weights as the full memory, wherever the shapes allow.
"""

from __future__ import annotations

import torch
from torch import Tensor, nn

from tfp_core.memory.base import MemoryStep
from tfp_core.memory.temporal_flow.memory import TemporalFlowMemory
from tfp_core.sensing.intervals import FIRST_INTERVAL_S

Bounds = tuple[float, float] | None


class _MaskedHeads(TemporalFlowMemory):
    """Hides inputs from the heads. Their weights stay in the checkpoint, and have no effect."""

    masked: tuple[tuple[str, str], ...]  # pairs of a head and what it must not see

    def _heads(self) -> tuple[Tensor, Tensor]:
        weight, bias = super()._heads()
        rows = {"candidate": slice(self.channels), "tau": slice(self.channels, None)}
        columns = {"features": slice(-self.channels), "state": slice(-self.channels, None)}
        visible = torch.ones(weight.shape, device=weight.device)
        for head, source in self.masked:
            visible[rows[head], columns[source]] = 0
        return weight * visible, bias


class CandidateWithoutHistory(_MaskedHeads):
    masked = (("candidate", "state"),)


class StaticTau(_MaskedHeads):
    masked = (("tau", "features"), ("tau", "state"))


class TauFromObservation(_MaskedHeads):
    masked = (("tau", "state"),)


class TauFromMemory(_MaskedHeads):
    masked = (("tau", "features"),)


class ResetEachObservation(_MaskedHeads):
    """Every update starts from zero."""

    masked = (("candidate", "state"), ("tau", "state"))

    def _update(
        self, state: Tensor, candidate_logits: Tensor, tau_logits: Tensor, dt_s: Tensor
    ) -> MemoryStep:
        # Padding, whose interval is zero, must still leave the state alone.
        return super()._update(state * (dt_s == 0), candidate_logits, tau_logits, dt_s)


class ScalarTau(TemporalFlowMemory):
    """One time constant for all channels, which starts as their median."""

    def __init__(self, feature_width: int, channels: int = 128, tau_bounds_s: Bounds = None):
        super().__init__(feature_width, channels, tau_bounds_s)
        self.tau_head.weight = nn.Parameter(self.tau_head.weight[:1].detach().clone())
        self.tau_head.bias = nn.Parameter(self.tau_head.bias.detach().median()[None])

    def _heads(self) -> tuple[Tensor, Tensor]:
        weight, bias = super()._heads()
        rows = torch.arange(2 * self.channels, device=weight.device).clamp(max=self.channels)
        return weight[rows], bias[rows]


class RationalRetention(TemporalFlowMemory):
    """Keeps 1 / (1 + Δ / τ) of the state."""

    def _update(
        self, state: Tensor, candidate_logits: Tensor, tau_logits: Tensor, dt_s: Tensor
    ) -> MemoryStep:
        time_constants_s = self._time_constants_s(tau_logits)
        gains = dt_s / (time_constants_s + dt_s)
        state = state + gains * (torch.tanh(candidate_logits) - state)
        return MemoryStep(state, time_constants_s, gains)


class LearnedGate(TemporalFlowMemory):
    """The write gain is a sigmoid of features, state and interval. It starts as TFP's at 0.1 s."""

    def __init__(self, feature_width: int, channels: int = 128, tau_bounds_s: Bounds = None):
        super().__init__(feature_width, channels, tau_bounds_s)
        self.interval_weight = nn.Parameter(torch.zeros(channels))
        with torch.no_grad():
            rates = FIRST_INTERVAL_S / self._time_constants_s(self.tau_head.bias)
            self.tau_head.bias.copy_(torch.logit(-torch.expm1(-rates)))

    def _update(
        self, state: Tensor, candidate_logits: Tensor, tau_logits: Tensor, dt_s: Tensor
    ) -> MemoryStep:
        gains = torch.sigmoid(tau_logits + self.interval_weight * dt_s)
        gains = gains * (dt_s > 0)  # padding writes nothing
        state = state + gains * (torch.tanh(candidate_logits) - state)
        return MemoryStep(state, state[..., :0], gains)


# `no_conditioning` leaves the memory whole, and is the policy's to apply.
ABLATIONS: dict[str, type[TemporalFlowMemory]] = {
    "candidate_without_history": CandidateWithoutHistory,
    "static_tau": StaticTau,
    "tau_from_observation": TauFromObservation,
    "tau_from_memory": TauFromMemory,
    "learned_gate": LearnedGate,
    "scalar_tau": ScalarTau,
    "rational_retention": RationalRetention,
    "no_conditioning": TemporalFlowMemory,
    "reset_each_observation": ResetEachObservation,
}
