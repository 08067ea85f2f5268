"""Many tensors in one buffer, which crosses to another process, and then to a GPU, in one copy."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any, Generic, TypeVar

import torch
from torch import Tensor

Content = TypeVar("Content")

_ALIGNMENT = 256  # bytes, which suits every kernel's widest load


@dataclass(frozen=True)
class _Place:
    start: int
    size: int
    dtype: torch.dtype
    shape: torch.Size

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
        placed: list[tuple[_Place, Tensor]] = []
        size = 0

        def place(tensor: Tensor) -> _Place:
            nonlocal size
            placed.append((_Place(size, tensor.nbytes, tensor.dtype, tensor.shape), tensor))
            size += tensor.nbytes + -tensor.nbytes % _ALIGNMENT
            return placed[-1][0]

        layout = _mapped(content, Tensor, place)
        data = allocate(size)
        for where, tensor in placed:
            where.view(data).copy_(tensor)
        return cls(layout, data)

    def copied(self, allocate: Callable[[int], Tensor]) -> Parcel[Content]:
        return Parcel(self.layout, allocate(len(self.data)).copy_(self.data))

    def opened(self, device: torch.device) -> Content:
        """From pinned memory, this returns before the copy is made."""
        data = self.data.to(device, non_blocking=True)
        content: Content = _mapped(self.layout, _Place, lambda where: where.view(data))
        return content
