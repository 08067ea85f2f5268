"""A liquid time-constant network: the dense cell of ncps, as in the paper's appendix D.1."""

from __future__ import annotations

from collections.abc import Callable

import torch
from torch import Tensor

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
        self._training_step: Callable[[Tensor, Tensor, Tensor], Tensor] = self._step

    def compile_training(self) -> None:
        self._training_step = torch.compile(self._step, dynamic=False)

    def _step(self, features: Tensor, state: Tensor, dt_s: Tensor) -> Tensor:
        updated: Tensor = self.cell(features, state, dt_s.clamp(min=_SHORTEST_S))[1]
        return updated

    def forward(self, features: Tensor, state: Tensor, dt_s: Tensor) -> MemoryStep:
        with torch.autocast(features.device.type, enabled=False):
            return MemoryStep.of(self._step(features.float(), state.float(), dt_s.float()[:, None]))

    def _unroll(
        self, features: Tensor, dt_s: Tensor, valid: Tensor | None, state: Tensor
    ) -> Tensor:
        training = torch.is_grad_enabled()
        step = self._training_step if training else self._step
        # Every step gets tensors of one layout and kind, so that one compilation serves them all.
        seen, intervals = (x.float().transpose(0, 1).contiguous() for x in (features, dt_s))
        state, states = state.float().clone().requires_grad_(training), []
        with torch.autocast(features.device.type, enabled=False):
            for index, (now, dt) in enumerate(zip(seen, intervals[..., None], strict=True)):
                updated = step(now.clone(), state, dt.clone())
                state = updated if valid is None else updated.where(valid[:, index, None], state)
                states.append(state)
        return torch.stack(states, dim=1)
