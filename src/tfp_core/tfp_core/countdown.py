"""A learnt readout of the memory: how long it is until the present hold ends.

Imitation alone says when to move only in the last chunk of a hold, which is too little to time 30 s
to 1%. This readout is supervised throughout the hold. It has no clock: all it knows of time is the
memory's state.
"""

from __future__ import annotations

import torch
from torch import Tensor, nn

from tfp_core.config import TaskConfig

RAMPS = 8

_MARGIN_S = 0.5
# The channels that are slow enough to rise in a straight line rise little. Without this, their
# weights take too many steps to grow, and the readout bends at the longest holds.
_GAIN = 4.0


class Countdown(nn.Module):
    """One linear map from the memory and the goal to seconds."""

    knots_s: Tensor

    def __init__(self, config: TaskConfig) -> None:
        super().__init__()
        model = config.model
        self.scale_s = max(config.holds_for())
        self.readout = nn.Linear(model.memory.output_width + len(config.goals), 1)
        # It starts as the first hold's whole length, which leaves the elapsed time to be learnt.
        nn.init.zeros_(self.readout.weight)
        hold = config.holds_s[0]
        lowest_s, highest_s = config.goals[hold] if isinstance(hold, str) else (hold, hold)
        self.readout.bias.data.fill_((lowest_s + highest_s) / 2 / self.scale_s)
        if isinstance(hold, str):
            column = model.memory.output_width + list(config.goals).index(hold)
            self.readout.weight.data[0, column] = (highest_s - lowest_s) / 2 / self.scale_s
        span_s = (model.horizon - 1) * model.action_period_s
        self._ramp_s = (span_s + 3 * _MARGIN_S) / RAMPS
        knots_s = torch.arange(RAMPS) * self._ramp_s - _MARGIN_S
        self.register_buffer("knots_s", knots_s, persistent=False)

    def forward(self, memory: Tensor, goal: Tensor | None) -> Tensor:
        """The seconds left, (N,), from what the policy reads of states (N, width)."""
        given = _GAIN * memory if goal is None else torch.cat([_GAIN * memory, goal], -1)
        with torch.autocast(given.device.type, enabled=False):  # bf16 would round 30 s to 0.1 s
            left_s: Tensor = self.scale_s * self.readout(given.float())[:, 0]
        return left_s

    def encode(self, left_s: Tensor) -> Tensor:
        """(N, RAMPS) ramps that change only while the hold's end is within reach of a chunk."""
        return 1 - ((left_s[:, None] - self.knots_s) / self._ramp_s).clamp(0, 1)
