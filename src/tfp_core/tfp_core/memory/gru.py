"""A gated recurrent unit, which may get the interval as one more input (appendix D.1)."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional

from tfp_core.memory.base import Memory, MemoryStep
from tfp_core.memory.scan import scan_channelwise
from tfp_core.memory.temporal_flow import spread_time_constants_s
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
            kept = torch.exp(-FIRST_INTERVAL_S / spread_time_constants_s(tau_bounds_s, channels))
            with torch.no_grad():
                self.cell.bias_hh[channels : 2 * channels] = torch.logit(kept)

    def _seen(self, features: Tensor, dt_s: Tensor) -> Tensor:
        if self.interval is None:
            return features.float()
        return features.float() + self.interval(dt_s.float()[..., None])

    def forward(self, features: Tensor, state: Tensor, dt_s: Tensor) -> MemoryStep:
        with torch.autocast(features.device.type, enabled=False):
            return MemoryStep.of(self.cell(self._seen(features, dt_s), state.float()))

    def _unroll(self, features: Tensor, dt_s: Tensor, valid: Tensor, state: Tensor) -> Tensor:
        cell, parts = self.cell, [2 * self.channels, self.channels]

        def update(
            state: Tensor, recalled: Tensor, gating: Tensor, content: Tensor, live: Tensor
        ) -> Tensor:
            recalled_gating, recalled_content = (recalled + cell.bias_hh).split(parts, dim=-1)
            reset, keep = torch.sigmoid(gating + recalled_gating).chunk(2, dim=-1)
            candidate = torch.tanh(torch.addcmul(content, reset, recalled_content))
            return torch.where(live, torch.lerp(candidate, state, keep), state)

        with torch.autocast(features.device.type, enabled=False):
            drives = functional.linear(self._seen(features, dt_s), cell.weight_ih, cell.bias_ih)
            inputs = (*drives.split(parts, dim=-1), valid[..., None])
            return scan_channelwise(update, state.float(), cell.weight_hh.t(), inputs)
