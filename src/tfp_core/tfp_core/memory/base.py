"""What every memory offers."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor, nn


class MemoryStep(NamedTuple):
    """The result of one update. Each is (batch, channels), or (batch, 0) if a memory has none."""

    state: Tensor
    time_constants_s: Tensor
    write_gains: Tensor

    @classmethod
    def of(cls, state: Tensor) -> MemoryStep:
        """The step of a memory that has no time constants."""
        return cls(state, state[..., :0], state[..., :0])


class Memory(nn.Module):
    """A state of `channels` numbers. The module keeps none: state and time are arguments."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.channels = channels

    def initial_state(self, batch: int = 1, device: torch.device | str | None = None) -> Tensor:
        """The state at the start of an episode: zeros, (batch, channels)."""
        return torch.zeros(batch, self.channels, device=device)

    def forward(self, features: Tensor, state: Tensor, dt_s: Tensor) -> MemoryStep:
        """Advance `state` (batch, channels) by `dt_s` (batch,), seeing `features` (batch, F)."""
        raise NotImplementedError

    def read(self, state: Tensor) -> Tensor:
        """The part of states (..., channels) that the policy acts on."""
        return state

    def compile_training(self) -> None:
        """Compile whatever part of `unroll` gains by it."""

    def unroll(
        self,
        features: Tensor,
        dt_s: Tensor,
        valid: Tensor | None = None,
        state: Tensor | None = None,
    ) -> Tensor:
        """The state after each step of a history: (batch, steps, channels).

        `features` is (batch, steps, F); `dt_s` and `valid` are (batch, steps). Where `valid` is
        False the step is padding, and leaves the state as it was whatever it holds.
        """
        if state is None:
            state = self.initial_state(len(features), features.device)
        if valid is None:
            valid = torch.ones_like(dt_s, dtype=torch.bool)
        else:
            # A NaN in the padding would otherwise come back through the gradient.
            features = torch.where(valid[..., None], features, 0.0)
            dt_s = torch.where(valid, dt_s, 0.0)
        return self._unroll(features, dt_s, valid, state)

    def _unroll(self, features: Tensor, dt_s: Tensor, valid: Tensor, state: Tensor) -> Tensor:
        states = []
        for step, (seen, dt) in enumerate(zip(features.unbind(1), dt_s.unbind(1), strict=True)):
            updated = self(seen, state, dt).state
            state = torch.where(valid[:, step, None], updated, state)
            states.append(state)
        return torch.stack(states, dim=1)
