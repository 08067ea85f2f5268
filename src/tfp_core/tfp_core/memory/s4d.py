"""A diagonal state-space memory (S4D, arXiv 2206.11893), as in the paper's appendix D.1."""

from __future__ import annotations

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from tfp_core.memory.base import Memory, MemoryStep
from tfp_core.memory.scan import scan_linear

NOMINAL_INTERVAL_S = 0.1
_STEP_RANGE = (1e-3, 1e-1)


class S4dMemory(Memory):
    """Each of `width` channels drives `modes` damped oscillators, under a zero-order hold.

    If `timed`, the interval over 0.1 s scales each channel's learned step. The state is the gated
    output, then the real and imaginary part of z = A x for every mode. In those terms a step is
    z' = a z + (a - 1) u, with a = exp(step A).
    """

    def __init__(
        self, feature_width: int, width: int = 128, modes: int = 8, timed: bool = False
    ) -> None:
        super().__init__(width * (1 + 2 * modes))
        self.width, self.modes, self.timed = width, modes, timed
        self.input = nn.Identity() if feature_width == width else nn.Linear(feature_width, width)
        # S4D-Lin's start. These are flat, which keeps weight decay off the dynamics.
        self.log_step = nn.Parameter(torch.empty(width).uniform_(*map(math.log, _STEP_RANGE)))
        self.log_damping = nn.Parameter(torch.full((modes * width,), math.log(0.5)))
        self.frequency = nn.Parameter(math.pi * torch.arange(modes).repeat_interleave(width))
        self.readout = nn.Parameter(torch.randn(2, modes, width) * math.sqrt(0.5))
        self.skip = nn.Parameter(torch.randn(width))
        self.output = nn.Linear(width, 2 * width)

    def read(self, state: Tensor) -> Tensor:
        return state[..., : self.width]

    def _poles(self) -> tuple[Tensor, Tensor]:
        """A's real and imaginary parts, each (modes, width)."""
        return -self.log_damping.exp().view(self.modes, -1), self.frequency.view(self.modes, -1)

    def _factors(self, dt_s: Tensor) -> tuple[Tensor, Tensor]:
        """The parts of a, each (N, modes, width), for intervals (N,)."""
        step = (dt_s.float() / NOMINAL_INTERVAL_S)[:, None, None] * self.log_step.exp()
        damping, frequency = self._poles()
        size, angle = (step * damping).exp(), step * frequency
        return size * angle.cos(), size * angle.sin()

    def _emit(self, oscillators: Tensor, seen: Tensor) -> Tensor:
        """The gated output of 2 Re(C z / A) + D u, for z as (..., modes, width, 2)."""
        (a, b), (c, d) = self._poles(), self.readout
        weights = torch.stack([c * a + d * b, c * b - d * a], -1) * (2 / (a * a + b * b))[..., None]
        parts = (oscillators * weights).sum(-3)
        return functional.glu(
            self.output(functional.gelu(parts[..., 0] + parts[..., 1] + self.skip * seen))
        )

    def _intervals(self, dt_s: Tensor) -> Tensor:
        return dt_s if self.timed else torch.full_like(dt_s, NOMINAL_INTERVAL_S)

    def _oscillators(self, state: Tensor) -> Tensor:
        return state[:, self.width :].float().reshape(-1, self.modes, self.width, 2)

    def forward(self, features: Tensor, state: Tensor, dt_s: Tensor) -> MemoryStep:
        # ONNX has no complex numbers.
        with torch.autocast(features.device.type, enabled=False):
            seen = self.input(features.float())
            cos, sin = self._factors(self._intervals(dt_s))
            real, imaginary = self._oscillators(state).unbind(-1)
            real = real + seen[:, None]
            turned = [cos * real - sin * imaginary - seen[:, None], sin * real + cos * imaginary]
            oscillators = torch.stack(turned, -1)
            return MemoryStep.of(
                torch.cat([self._emit(oscillators, seen), oscillators.flatten(1)], -1)
            )

    def _unroll(self, features: Tensor, dt_s: Tensor, valid: Tensor, state: Tensor) -> Tensor:
        with torch.autocast(features.device.type, enabled=False):
            live = valid.t()
            seen = self.input(features.float()).transpose(0, 1).contiguous()
            # Few intervals differ, and the exponentials are the dear part.
            distinct, which = (self._intervals(dt_s).t() * live).unique(return_inverse=True)
            table = torch.complex(*self._factors(distinct))
            factors = table.index_select(0, which.flatten()).unflatten(0, which.shape)
            start = torch.view_as_complex(self._oscillators(state).clone())
            oscillators = torch.view_as_real(
                scan_linear(start, factors, (factors - 1) * seen[:, :, None])
            )
            # The output follows the features directly, so padding must repeat the last real one.
            outputs = torch.cat([self.read(state)[None], self._emit(oscillators, seen)])
            steps = torch.arange(1, len(live) + 1, device=live.device)[:, None]
            latest = (steps * live).cummax(0).values[..., None].expand(-1, -1, self.width)
            states = torch.cat([outputs.gather(0, latest), oscillators.flatten(2)], -1)
            return states.transpose(0, 1)
