"""The Temporal Flow memory (arXiv 2610.20524, section 3.2 and appendix A.2)."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from tfp_core.memory.base import Memory, MemoryStep
from tfp_core.memory.scan import scan_channelwise

SOFTPLUS_FLOOR_S = 1e-6
_BOUND_MARGIN = 1.01


def relax(state: Tensor, candidate: Tensor, time_constants_s: Tensor, dt_s: Tensor) -> MemoryStep:
    """Move `state` toward `candidate` for `dt_s` seconds: k h + (1 - k) ĥ, with k = exp(-Δ / τ)."""
    write_gains = 1 - torch.exp(-dt_s / time_constants_s)
    return MemoryStep(torch.lerp(state, candidate, write_gains), time_constants_s, write_gains)


def spread_time_constants_s(bounds_s: tuple[float, float], channels: int) -> Tensor:
    """One for each channel, spaced geometrically from just inside one bound to the other."""
    low, high = bounds_s[0] * _BOUND_MARGIN, bounds_s[1] / _BOUND_MARGIN
    if not 0 < low <= high:
        raise ValueError(f"tau_bounds_s {bounds_s} must be 0 < shortest < longest")
    return torch.linspace(math.log(low), math.log(high), channels).exp()


class TemporalFlowMemory(Memory):
    """A memory that advances by measured time.

    Two linear heads read the features and the previous state. One proposes a candidate state, the
    other a time constant per channel; the interval alone decides how far the state moves.

    Args:
        feature_width: Width of the observation features.
        channels: Width of the state.
        tau_bounds_s: None for softplus time constants. Otherwise (shortest, longest): a sigmoid
            keeps them in that range, over which they start spread geometrically.
    """

    def __init__(
        self,
        feature_width: int,
        channels: int = 128,
        tau_bounds_s: tuple[float, float] | None = None,
    ) -> None:
        super().__init__(channels)
        self.tau_bounds_s = tau_bounds_s
        self.candidate_head = nn.Linear(feature_width + channels, channels)
        self.tau_head = nn.Linear(feature_width + channels, channels)
        nn.init.zeros_(self.tau_head.weight)
        if tau_bounds_s is not None:
            low, high = tau_bounds_s
            start_s = spread_time_constants_s(tau_bounds_s, channels)
            with torch.no_grad():
                self.tau_head.bias.copy_(torch.logit((start_s - low) / (high - low)))

    def _time_constants_s(self, pace: Tensor) -> Tensor:
        if self.tau_bounds_s is None:
            return functional.softplus(pace) + SOFTPLUS_FLOOR_S
        low, high = self.tau_bounds_s
        return low + (high - low) * torch.sigmoid(pace)

    def _update(self, state: Tensor, content: Tensor, pace: Tensor, dt_s: Tensor) -> MemoryStep:
        return relax(state, torch.tanh(content), self._time_constants_s(pace), dt_s)

    def _numpy_update(
        self, state: NDArray[Any], recalled: NDArray[Any], drive: NDArray[Any], dt_s: NDArray[Any]
    ) -> NDArray[Any]:
        both = drive + recalled
        content, pace = both[:, : self.channels], both[:, self.channels :]
        if self.tau_bounds_s is None:
            tau_s = np.maximum(pace, 0) + np.log1p(np.exp(-np.abs(pace))) + SOFTPLUS_FLOOR_S
        else:
            low, high = self.tau_bounds_s
            tau_s = low + (high - low) / (1 + np.exp(-pace))
        moved: NDArray[Any] = state + (1 - np.exp(-dt_s / tau_s)) * (np.tanh(content) - state)
        return moved

    def _heads(self) -> tuple[Tensor, Tensor]:
        # In half precision, a slow channel's step is smaller than the state's resolution.
        weight = torch.cat([self.candidate_head.weight, self.tau_head.weight])
        bias = torch.cat([self.candidate_head.bias, self.tau_head.bias])
        return weight.float(), bias.float()

    def forward(self, features: Tensor, state: Tensor, dt_s: Tensor) -> MemoryStep:
        with torch.autocast(features.device.type, enabled=False):
            state = state.float()
            drive = functional.linear(torch.cat([features.float(), state], -1), *self._heads())
            content, pace = drive.split(self.channels, dim=-1)
            return self._update(state, content, pace, dt_s.float()[..., None])

    def _unroll(self, features: Tensor, dt_s: Tensor, valid: Tensor, state: Tensor) -> Tensor:
        # Padding has a zero interval, which is exactly the identity. The features' share of both
        # heads does not depend on the state, so one product serves the whole history.
        def update(state: Tensor, recalled: Tensor, drive: Tensor, dt: Tensor) -> Tensor:
            content, pace = (drive + recalled).chunk(2, dim=-1)
            return self._update(state, content, pace, dt).state

        with torch.autocast(features.device.type, enabled=False):
            weight, bias = self._heads()
            from_features, from_state = weight.split([features.shape[-1], self.channels], dim=1)
            inputs = (
                functional.linear(features.float(), from_features, bias),
                dt_s.float()[..., None],
            )
            # A subclass may have changed the update.
            quick = self._numpy_update if type(self) is TemporalFlowMemory else None
            return scan_channelwise(update, state.float(), from_state.t(), inputs, quick)
