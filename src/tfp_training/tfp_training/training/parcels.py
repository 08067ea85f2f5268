"""Many tensors in one buffer, which crosses to another process, and then to a GPU, in one copy."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

Content = TypeVar("Content")

_ALIGNMENT = 256  # bytes, which suits every kernel's widest load


class _Place(NamedTuple):
    start: int
    size: int
    dtype: torch.dtype
    shape: tuple[int, ...]

    def view(self, data: Tensor) -> Tensor:
        return data[self.start : self.start + self.size].view(self.dtype).view(self.shape)


def _mapped(value: Any, kind: type, change: Callable[[Any], Any]) -> Any:
    """`value` with each `kind` in its dataclasses, dicts and tuples changed."""
    if isinstance(value, kind):
        return change(value)
    if isinstance(value, dict):
        return {key: _mapped(item, kind, change) for key, item in value.items()}
    if isinstance(value, tuple):
        return tuple(_mapped(item, kind, change) for item in value)
    if is_dataclass(value) and not isinstance(value, type):
        parts = {field.name: getattr(value, field.name) for field in fields(value)}
        return replace(value, **_mapped(parts, kind, change))
    return value


@dataclass(frozen=True)
class Parcel(Generic[Content]):
    """`layout` is the content, with a place in `data` where each tensor was."""

    layout: Any
    data: Tensor

    @classmethod
    def of(cls, content: Content, allocate: Callable[[int], Tensor]) -> Parcel[Content]:
        """`allocate` gives that many bytes."""
        return Packer(allocate).pack(content)

    def opened(self, device: torch.device) -> Content:
        """From pinned memory, this returns before the copy is made."""
        data = self.data.to(device, non_blocking=True)
        content: Content = _mapped(self.layout, _Place, lambda where: where.view(data))
        return content


class Packer:
    """Packs one parcel after another into the same buffer, which it replaces if it is too small."""

    def __init__(self, allocate: Callable[[int], Tensor]) -> None:
        self.buffer = torch.empty(0, dtype=torch.uint8)
        self._allocate = allocate
        self._used = 0

    def _claim(self, size: int) -> int:
        start = self._used
        self._used += size + -size % _ALIGNMENT
        return start

    def reserve(self, shape: tuple[int, ...]) -> NDArray[np.uint8]:
        """An array for the next parcel, which packing need not copy if the buffer had room."""
        size = math.prod(shape)
        if self._used + size > len(self.buffer):
            return np.empty(shape, np.uint8)
        start = self._claim(size)
        return self.buffer.numpy()[start : start + size].reshape(shape)

    def pack(self, content: Content) -> Parcel[Content]:
        reserved, address = self._used, self.buffer.data_ptr()
        placed: list[tuple[_Place, Tensor]] = []

        def place(tensor: Tensor) -> _Place:
            start = tensor.data_ptr() - address
            if not (0 <= start < reserved and tensor.nbytes):
                start = self._claim(tensor.nbytes)
            placed.append((_Place(start, tensor.nbytes, tensor.dtype, (*tensor.shape,)), tensor))
            return placed[-1][0]

        layout = _mapped(content, Tensor, place)
        size, self._used = self._used, 0
        if size > len(self.buffer):
            self.buffer, reserved = self._allocate(size), 0
        data = self.buffer.numpy()  # whose small copies are several times faster than torch's
        for (start, count, *_), tensor in placed:
            if start >= reserved:
                data[start : start + count] = tensor.numpy().ravel().view(np.uint8)
        return Parcel(layout, self.buffer[:size])
