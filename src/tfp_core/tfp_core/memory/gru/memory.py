"""A gated recurrent unit, which may get the interval as one more input (appendix D.1)."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional

from tfp_core.memory.base import Memory, MemoryStep
from tfp_core.memory.scan import scan_channelwise
from tfp_core.memory.time_scales import spread_time_constants_s
from tfp_core.sensing.intervals import FIRST_INTERVAL_S


class GruMemory(Memory):
    """If `timed`, a learned projection of the interval in seconds is added to the features.

    With `tau_bounds_s`, the update gates start out keeping what TFP's channels keep at 10 Hz.
    PyTorch's own start forgets half at every step.
    """

    def __init__(
        self,
        feature_width: int,
        channels: int = 128,
        tau_bounds_s: tuple[float, float] | None = None,
        timed: bool = False,
    ) -> None:
        super().__init__(channels)
        self.cell = nn.GRUCell(feature_width, channels)
        self.interval = nn.Linear(1, feature_width) if timed else None
        if tau_bounds_s is not None:
            retention = torch.exp(
                -FIRST_INTERVAL_S / spread_time_constants_s(tau_bounds_s, channels)
            )
            with torch.no_grad():
                self.cell.bias_hh[channels : 2 * channels] = torch.logit(retention)

    def _inputs(self, features: Tensor, dt_s: Tensor) -> Tensor:
        if self.interval is None:
            return features
        return features + self.interval(dt_s[..., None])

    def forward(self, features: Tensor, state: Tensor, dt_s: Tensor) -> MemoryStep:
        return MemoryStep.of(self.cell(self._inputs(features, dt_s), state))

    def _unroll(self, features: Tensor, dt_s: Tensor, valid: Tensor, state: Tensor) -> Tensor:
        cell = self.cell
        widths = [2 * self.channels, self.channels]  # both gates, and the candidate

        def step(
            state: Tensor,
            from_state: Tensor,
            input_gates: Tensor,
            input_candidate: Tensor,
            valid: Tensor,
        ) -> Tensor:
            state_gates, state_candidate = (from_state + cell.bias_hh).split(widths, dim=-1)
            reset_gate, update_gate = torch.sigmoid(input_gates + state_gates).chunk(2, dim=-1)
            candidate = torch.tanh(torch.addcmul(input_candidate, reset_gate, state_candidate))
            return torch.where(valid, torch.lerp(candidate, state, update_gate), state)

        from_inputs = functional.linear(self._inputs(features, dt_s), cell.weight_ih, cell.bias_ih)
        inputs = (*from_inputs.split(widths, dim=-1), valid[..., None])
        return scan_channelwise(self, step, state, cell.weight_hh.t(), inputs)
