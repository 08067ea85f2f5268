"""Training the image encoder's convolutions and pooling on the CPU through conv_kernel.c.

PyTorch's convolutions reach about half of the processor's rate on layers as narrow as these, and
take each layer's maps for the whole batch through main memory.
"""

from __future__ import annotations

import ctypes
import functools
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.autograd.function import once_differentiable

from tfp_core.backbones.diffusion.tuning import compiler
from tfp_core.errors import TfpError

# The kernel's narrowest tile.
_ROWS = 6
_COLUMNS = 16


@functools.cache
def library() -> ctypes.CDLL | None:
    try:
        return compiler.build(Path(__file__).with_suffix(".c"), "-fopenmp", "-ffp-contract=fast")
    except TfpError as error:
        logging.getLogger(__name__).warning(
            "Training is faster with a C compiler that has OpenMP, but %s. Going on without.", error
        )
        return None


class Layout(NamedTuple):
    """A first stage on patches that do not overlap, then 3x3 stages of stride 2 and padding 1."""

    size: tuple[int, int]  # width and height
    patch: int
    channels: tuple[int, ...]
    cells: int  # how many weighted sums are taken of the last map
    keys: int  # and how many of its softmax over the pixels
    gain: float  # a pixel enters as its value * gain - mean
    mean: float
    least_spread: float = 0.0  # if not zero, each frame is standardised by itself instead

    def fits(self) -> bool:
        tiled = self.patch > 0 and 3 * self.patch % _ROWS == 0 and min(self.size) >= self.patch
        return tiled and all(count % _COLUMNS == 0 for count in self.channels)


def speeds_up(layout: Layout) -> bool:
    # Only these have been measured. Elsewhere PyTorch's own layers may well be faster.
    suits = layout.fits() and torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
    return suits and library() is not None


class _Stage(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_size_t) for name in ("side", "run", "pitch", "pixels", "channels")),
        *((name, ctypes.c_size_t) for name in ("parameters", "transposed")),
        *((name, ctypes.POINTER(ctypes.c_int32)) for name in ("windows", "outputs")),
    )


class _Stack(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_size_t) for name in ("stages", "frame", "record", "parameters")),
        *((name, ctypes.c_size_t) for name in ("cells", "keys")),
        *((name, ctypes.c_float) for name in ("gain", "mean", "least_spread")),
        ("stage", ctypes.POINTER(_Stage)),
    )


def _tiled(offsets: NDArray[np.int_]) -> ctypes.Array[ctypes.c_int32]:
    filled = np.pad(offsets.ravel(), (0, -offsets.size % _ROWS), mode="edge")
    return (ctypes.c_int32 * len(filled))(*filled)


@functools.cache
def _describe(layout: Layout) -> _Stack:
    width, height = layout.size
    frame = 3 * width * height
    depth = 3
    side = layout.patch
    stride = layout.patch
    source = np.arange(0, frame, depth).reshape(height, width)  # where each pixel begins
    stages: list[_Stage] = []
    record = 0
    parameters = 0
    transposed = 0
    for index, channels in enumerate(layout.channels):
        windows = source[: len(source) - side + 1 : stride, : source.shape[1] - side + 1 : stride]
        border = int(index < len(layout.channels) - 1)
        rows, columns = (length + 2 * border for length in windows.shape)
        made = record + channels * np.arange(rows * columns).reshape(rows, columns)
        inside = made[border : rows - border, border : columns - border]
        shape = (side, side * depth, source.shape[1] * depth, windows.size, channels)
        stages.append(_Stage(*shape, parameters, transposed, _tiled(windows), _tiled(inside)))
        weights = side * side * depth * channels
        record += made.size * channels
        parameters += weights + channels
        transposed += weights if index else 0
        source = made
        depth = channels
        side = 3
        stride = 2
    record += source.size * depth if layout.keys else 0
    sizes = (len(stages), frame, record, parameters, layout.cells, layout.keys)
    levels = (layout.gain, layout.mean, layout.least_spread)
    return _Stack(*sizes, *levels, (_Stage * len(stages))(*stages))


def _call(name: str, stack: _Stack, threads: int, chosen: Tensor, *arrays: Tensor) -> None:
    sizes = map(ctypes.c_size_t, (len(chosen), threads))
    getattr(library(), name)(*sizes, ctypes.byref(stack), *compiler.pointers(chosen, *arrays))


class _Encode(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, parameters: Tensor, transposed: Tensor, stack: _Stack, *given: Tensor
    ) -> Tensor:
        ctx.stack = stack
        threads = torch.get_num_threads()
        count = len(given[0])
        channels = stack.stage[stack.stages - 1].channels
        records = parameters.new_empty(count, stack.record)
        pooled = parameters.new_empty(count, (stack.cells + stack.keys) * channels)
        inputs = parameters.new_empty(threads, stack.frame)
        _call("forward", stack, threads, *given, parameters, records, pooled, inputs)
        ctx.save_for_backward(*given, transposed, records, pooled)
        return pooled

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_pooled: Tensor) -> tuple[Tensor | None, ...]:
        stack = ctx.stack
        threads = torch.get_num_threads()
        sizes = (stack.frame, stack.record, stack.parameters)
        rows = [d_pooled.new_zeros(threads, size) for size in sizes]
        _call("backward", stack, threads, *ctx.saved_tensors, d_pooled.contiguous(), *rows)
        return rows[-1].sum(0), *[None] * 5


def _in_columns(matrix: Tensor) -> Tensor:
    """Flattened so that each band of the tile's width is contiguous."""
    return matrix.unflatten(1, (-1, _COLUMNS)).transpose(0, 1).flatten()


def encode(
    layout: Layout,
    layers: Sequence[tuple[Tensor, Tensor]],
    pooling: Tensor,
    images: Tensor,
    chosen: Tensor,
) -> Tensor:
    """The pooled maps of `images[chosen]`, as (N, (cells + keys) * channels).

    `layers` has each stage's weight and bias, and `pooling` is (cells + keys, last map's pixels).
    """
    stack = _describe(layout)
    matrices = [weight.permute(2, 3, 1, 0).flatten(0, 2) for weight, _ in layers]
    pieces = zip(map(_in_columns, matrices), (bias for _, bias in layers), strict=True)
    parameters = torch.cat([part for piece in pieces for part in piece])
    needed = [
        (parameters, (stack.parameters,), torch.float32),
        (pooling, (stack.cells + stack.keys, stack.stage[stack.stages - 1].pixels), torch.float32),
        (images, (len(images), *layout.size[::-1], 3), torch.uint8),
        (chosen, (len(chosen),), torch.int64),
    ]
    for array, shape, dtype in needed:
        if (array.shape, array.dtype) != (shape, dtype):
            raise ValueError(f"the kernel needs {shape} {dtype}, not {array.shape} {array.dtype}")
    if not layout.fits() or ((chosen < 0) | (chosen >= len(images))).any():
        raise ValueError(f"the kernel cannot take frames {chosen} of {len(images)} as {layout}")
    later = [_in_columns(matrix.detach().t()) for matrix in matrices[1:]]
    transposed = torch.cat([pooling.new_empty(0), *later])
    given = (chosen, images.contiguous(), pooling)
    pooled: Tensor = _Encode.apply(parameters, transposed, stack, *given)
    return pooled
