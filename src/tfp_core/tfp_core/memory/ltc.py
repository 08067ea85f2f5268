"""A liquid time-constant network: the dense cell of ncps, as in the paper's appendix D.1."""

from __future__ import annotations

import torch
from torch import Tensor

from tfp_core.memory import ltc_kernel
from tfp_core.memory.base import Memory, MemoryStep

SOLVER_STEPS = 6
# The cell divides by the interval, and padding's is zero.
_SHORTEST_S = 1e-6


class LiquidMemory(Memory):
    """Integrates over the measured interval, in six semi-implicit steps."""

    def __init__(self, feature_width: int, channels: int = 128) -> None:
        from ncps.torch import LTCCell
        from ncps.wirings import FullyConnected

        super().__init__(channels)
        # The policy's own projection makes an affine output map redundant.
        self.cell = LTCCell(
            FullyConnected(channels),
            feature_width,
            output_mapping="none",
            ode_unfolds=SOLVER_STEPS,
            implicit_param_constraints=True,
        )
        self._compiled = False

    def compile_training(self) -> None:
        ltc_kernel.library()  # a missing compiler is reported before the first step
        self._compiled = True

    def forward(self, features: Tensor, state: Tensor, dt_s: Tensor) -> MemoryStep:
        with torch.autocast(features.device.type, enabled=False):
            elapsed_s = dt_s.float().clamp(min=_SHORTEST_S)[:, None]
            return MemoryStep.of(self.cell(features.float(), state.float(), elapsed_s)[1])

    def _unroll(self, features: Tensor, dt_s: Tensor, valid: Tensor, state: Tensor) -> Tensor:
        if not (self._compiled and features.is_cpu):
            return super()._unroll(features, dt_s, valid, state)
        with torch.autocast("cpu", enabled=False):
            given = (values.float() for values in (features, dt_s, state))
            return ltc_kernel.unroll_cell(self.cell, SOLVER_STEPS, *given)
