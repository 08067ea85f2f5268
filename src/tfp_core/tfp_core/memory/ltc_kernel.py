"""Training ncps' LTC cell on the CPU through ltc_kernel.c.

The cell has a sigmoid for every synapse at every solver step. PyTorch stores them all, several
times over, which takes most of a training step even under `torch.compile`.
"""

from __future__ import annotations

import ctypes
import functools
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn.functional import softplus

from tfp_core import kernels
from tfp_core.errors import TfpError

_EPSILON = 1e-8  # the cell's own, in the denominator


@functools.cache
def library() -> ctypes.CDLL:
    try:
        return kernels.build(Path(__file__).with_suffix(".c"), "-fopenmp-simd")
    except TfpError as error:
        raise TfpError(
            f"training.compile needs a C compiler, but {error}. "
            "Install one or set CC, or set training.compile=false."
        ) from error


def _call(name: str, sizes: tuple[int, ...], *arrays: Tensor) -> None:
    if any(array.dtype != torch.float32 for array in arrays):
        raise ValueError("the LTC kernel takes float32 tensors")
    getattr(library(), name)(*map(ctypes.c_size_t, sizes), *kernels.pointers(*arrays))


class _Conduct(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, synapses: Tensor, potentials: Tensor) -> Tensor:
        ctx.sizes = (*potentials.shape, synapses.shape[2])
        ctx.save_for_backward(synapses, potentials)
        sums = potentials.new_zeros(len(potentials), 2, synapses.shape[2])
        _call("conduct", ctx.sizes, synapses, potentials, sums)
        return sums

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_sums: Tensor) -> tuple[Tensor, ...]:
        gradients = tuple(map(torch.zeros_like, ctx.saved_tensors))
        _call("conduct_back", ctx.sizes, *ctx.saved_tensors, d_sums.contiguous(), *gradients)
        return gradients


class _Solve(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, synapses: Tensor, inertia: Tensor, sums: Tensor, state: Tensor) -> Tensor:
        sums, potentials = sums.clone(), state.repeat(len(inertia) + 1, 1, 1)
        _call("solve", inertia.shape, synapses, inertia, sums, potentials)
        ctx.save_for_backward(synapses, inertia, sums, potentials)
        return potentials

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, ...]:
        saved = ctx.saved_tensors
        gradients = tuple(map(torch.zeros_like, saved[:3]))
        d_potentials = gradient.clone(memory_format=torch.contiguous_format)
        _call("solve_back", saved[1].shape, *saved, *gradients, d_potentials)
        return *gradients, d_potentials[0]


def _synapses(cell: Any, prefix: str) -> Tensor:
    sigma, mu, w, erev, mask = (
        getattr(cell, prefix + name) for name in ("sigma", "mu", "w", "erev", "sparsity_mask")
    )
    conductance = softplus(w) * mask
    return torch.stack([sigma, sigma * mu, conductance, conductance * erev], dim=1)


def unroll_cell(
    cell: Any, solver_steps: int, features: Tensor, dt_s: Tensor, state: Tensor
) -> Tensor:
    """What stepping `cell` through (batch, steps, F) features gives. A zero interval is padding."""
    if features.shape[-1] != cell.sensory_size or state.shape != (len(dt_s), cell.state_size):
        raise ValueError(f"features {features.shape} or state {state.shape} do not fit the cell")
    seen = (features * cell.input_w + cell.input_b).transpose(0, 1)
    sensed = _Conduct.apply(_synapses(cell, "sensory_"), seen.flatten(0, 1).contiguous())
    leak = softplus(cell.gleak)
    sums = sensed.unflatten(0, dt_s.t().shape) + torch.stack([leak * cell.vleak, leak + _EPSILON])
    rates = torch.where(dt_s > 0, solver_steps / dt_s, 0).t()
    steps = (
        x.repeat_interleave(solver_steps, 0) for x in (rates[..., None] * softplus(cell.cm), sums)
    )
    potentials: Tensor = _Solve.apply(_synapses(cell, ""), *(x.contiguous() for x in steps), state)
    return potentials[solver_steps::solver_steps].transpose(0, 1)
