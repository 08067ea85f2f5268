"""A diagonal state-space memory (S4D, arXiv 2206.11893), as in the paper's appendix D.1."""

from __future__ import annotations

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from tfp_core.memory import blocks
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
        self.width = width
        self.modes = modes
        self.timed = timed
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

    def _transitions(self, dt_s: Tensor) -> tuple[Tensor, Tensor]:
        """The real and imaginary parts of a, each (N, modes, width), for intervals (N,)."""
        step = (dt_s / NOMINAL_INTERVAL_S)[:, None, None] * self.log_step.exp()
        damping, frequency = self._poles()
        magnitude = (step * damping).exp()
        angle = step * frequency
        return magnitude * angle.cos(), magnitude * angle.sin()

    def _outputs(self, oscillators: Tensor, inputs: Tensor) -> Tensor:
        """The gated output of 2 Re(C z / A) + D u, for z as (..., modes, width, 2)."""
        a_real, a_imag = self._poles()
        c_real, c_imag = self.readout
        # C / A is C conj(A) / |A|^2, and the real part of its product with z is a dot product.
        numerators = [c_real * a_real + c_imag * a_imag, c_real * a_imag - c_imag * a_real]
        weights = torch.stack(numerators, -1) * (2 / (a_real * a_real + a_imag * a_imag))[..., None]
        parts = (oscillators * weights).sum(-3)
        response = parts[..., 0] + parts[..., 1] + self.skip * inputs
        return functional.glu(self.output(functional.gelu(response)))

    def _intervals(self, dt_s: Tensor) -> Tensor:
        return dt_s if self.timed else torch.full_like(dt_s, NOMINAL_INTERVAL_S)

    def _oscillators(self, state: Tensor) -> Tensor:
        return state[:, self.width :].reshape(-1, self.modes, self.width, 2)

    def forward(self, features: Tensor, state: Tensor, dt_s: Tensor) -> MemoryStep:
        # z' = a (z + u) - u, in real numbers because ONNX has no complex ones.
        inputs = self.input(features)
        a_real, a_imag = self._transitions(self._intervals(dt_s))
        real, imag = self._oscillators(state).unbind(-1)
        real = real + inputs[:, None]
        next_real = a_real * real - a_imag * imag - inputs[:, None]
        next_imag = a_imag * real + a_real * imag
        oscillators = torch.stack([next_real, next_imag], -1)
        outputs = self._outputs(oscillators, inputs)
        return MemoryStep.of(torch.cat([outputs, oscillators.flatten(1)], -1))

    def _unroll(self, features: Tensor, dt_s: Tensor, valid: Tensor, state: Tensor) -> Tensor:
        valid = valid.t()  # from here on, steps are the first axis
        inputs = self.input(features).transpose(0, 1).contiguous()
        intervals_s = self._intervals(dt_s).t() * valid
        if blocks.suits(state):  # a GPU would have to stop and say how many differ
            transitions = torch.complex(*self._transitions(intervals_s.flatten()))
        else:  # few intervals differ, and the exponentials cost the most
            distinct_s, indices = intervals_s.flatten().unique(return_inverse=True)
            transitions = torch.complex(*self._transitions(distinct_s)).index_select(0, indices)
        transitions = transitions.unflatten(0, valid.shape)
        start = torch.view_as_complex(self._oscillators(state).clone())
        driven = (transitions - 1) * inputs[:, :, None]
        oscillators = torch.view_as_real(scan_linear(start, transitions, driven))
        # The output follows the features directly, so padding must repeat the last real one.
        outputs = torch.cat([self.read(state)[None], self._outputs(oscillators, inputs)])
        steps = torch.arange(1, len(valid) + 1, device=valid.device)[:, None]
        latest = (steps * valid).cummax(0).values[..., None].expand(-1, -1, self.width)
        states = torch.cat([outputs.gather(0, latest), oscillators.flatten(2)], -1)
        return states.transpose(0, 1)
