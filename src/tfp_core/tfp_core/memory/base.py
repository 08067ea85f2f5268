"""What every memory offers."""

from __future__ import annotations

from typing import Any, NamedTuple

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
    """A state of `channels` numbers. The module keeps none: state and time are arguments.

    A subclass needs only `forward`. It always runs in float32, because in half precision a slow
    channel's step is smaller than the state's resolution.
    """

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.channels = channels

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        # An inherited fast `_unroll` would train the parent's update in place of the new one.
        for base in cls.__mro__:
            if "_unroll" in vars(base):
                break
            if "forward" in vars(base):
                cls._unroll = Memory._unroll  # type: ignore[method-assign]
                break

    def initial_state(self, batch: int = 1, device: torch.device | str | None = None) -> Tensor:
        """The state at the start of an episode: zeros, (batch, channels)."""
        return torch.zeros(batch, self.channels, device=device)

    def forward(self, features: Tensor, state: Tensor, dt_s: Tensor) -> MemoryStep:
        """Advance `state` (batch, channels) by `dt_s` (batch,), seeing `features` (batch, F)."""
        raise NotImplementedError

    def __call__(self, features: Tensor, state: Tensor, dt_s: Tensor) -> MemoryStep:
        with torch.autocast(features.device.type, enabled=False):
            return super().__call__(features.float(), state.float(), dt_s.float())

    def read(self, state: Tensor) -> Tensor:
        """The part of states (..., channels) that the policy acts on."""
        return state

    def compile_training(self) -> None:
        """Called before training if `training.compile` is set. No built-in memory uses it."""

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
        with torch.autocast(features.device.type, enabled=False):
            return self._unroll(features.float(), dt_s.float(), valid, state.float())

    def _unroll(self, features: Tensor, dt_s: Tensor, valid: Tensor, state: Tensor) -> Tensor:
        """One `forward` after another. A subclass may find the same states in a faster way."""
        # Padding's result is dropped, but a memory that divides by its zero would spoil gradients.
        dt_s = torch.where(valid, dt_s, 1.0)
        steps = zip(features.unbind(1), dt_s.unbind(1), valid.unbind(1), strict=True)
        states = []
        for step_features, step_dt_s, step_valid in steps:
            updated = self(step_features, state, step_dt_s).state
            state = torch.where(step_valid[:, None], updated, state)
            states.append(state)
        return torch.stack(states, dim=1)
