"""A liquid time-constant network: the dense cell of ncps, as in the paper's appendix D.1."""

from __future__ import annotations

from torch import Tensor

from tfp_core.memory.base import Memory, MemoryStep

SOLVER_STEPS = 6
_SHORTEST_S = 1e-6  # the cell divides by the interval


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

    def forward(self, features: Tensor, state: Tensor, dt_s: Tensor) -> MemoryStep:
        _, state = self.cell(features, state, dt_s.clamp(min=_SHORTEST_S)[:, None])
        return MemoryStep.of(state)
