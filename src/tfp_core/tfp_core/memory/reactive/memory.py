"""The control: a policy that sees only the present."""

from __future__ import annotations

from torch import Tensor

from tfp_core.memory.base import Memory, MemoryStep


class NoMemory(Memory):
    """A state of no channels."""

    def __init__(self) -> None:
        super().__init__(channels=0)

    def forward(self, features: Tensor, state: Tensor, dt_s: Tensor) -> MemoryStep:
        return MemoryStep(state, state, state)

    def _unroll(self, features: Tensor, dt_s: Tensor, valid: Tensor, state: Tensor) -> Tensor:
        return state.new_zeros(*dt_s.shape, 0)
