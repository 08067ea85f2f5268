"""The range of time scales over which TFP's channels, and the GRU's, start."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from tfp_core.config.memory import MemoryConfig
from tfp_core.errors import TfpError

if TYPE_CHECKING:
    from torch import Tensor

_BOUND_MARGIN = 1.01


def _inside(bounds_s: tuple[float, float]) -> tuple[float, float]:
    return bounds_s[0] * _BOUND_MARGIN, bounds_s[1] / _BOUND_MARGIN


def spread_time_constants_s(bounds_s: tuple[float, float], channels: int) -> Tensor:
    """One for each channel, spaced geometrically from just inside one bound to the other."""
    import torch

    low, high = _inside(bounds_s)
    if not 0 < low <= high:
        raise ValueError(f"tau_bounds_s {bounds_s} must be 0 < shortest < longest")
    return torch.linspace(math.log(low), math.log(high), channels).exp()


class TimeScalesConfig(MemoryConfig):
    """The base of sections whose memory can start spread from `tau_min_s` to `tau_max_s`."""

    time_constants: Literal["bounded", "softplus"] = Field(
        "bounded", description="The paper's two parameterisations (appendix A.2)."
    )

    def tau_bounds_s(self) -> tuple[float, float] | None:
        if self.time_constants == "softplus":
            return None
        if self.tau_min_s is None or self.tau_max_s is None:
            raise TfpError(
                "model.memory needs tau_min_s and tau_max_s; training sets them from data."
            )
        low, high = _inside((self.tau_min_s, self.tau_max_s))
        if low > high:
            raise TfpError(
                f"model.memory: tau_max_s ({self.tau_max_s:g}) must be well above tau_min_s "
                f"({self.tau_min_s:g}). Set both, or train on longer episodes."
            )
        return self.tau_min_s, self.tau_max_s
