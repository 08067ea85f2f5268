"""Counting the operations at which Python waits for a GPU, or on another device would."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

_aten = torch.ops.aten
_INDEXING = (_aten.index, _aten.index_put, _aten.index_put_, _aten._index_put_impl_)
_CHECKED_ON_THE_HOST = (_aten._linalg_eigh, _aten._linalg_svd, _aten._linalg_check_errors)
_READS_VALUES = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}


def _waits(operation: Any, arguments: tuple[Any, ...], options: dict[str, Any]) -> bool:
    kind = operation.overloadpacket
    if kind in _INDEXING:  # a mask must be counted, and indices on the host must be copied
        indices = [index for index in arguments[1] if index is not None]
        return any(i.dtype == torch.bool or i.device != arguments[0].device for i in indices)
    if kind is _aten.lift_fresh:  # torch.tensor(..., device=...)
        return not arguments[0].is_cpu and arguments[0].numel() > 0
    if kind is _aten._to_copy:
        crosses = (options.get("device") or arguments[0].device).type != arguments[0].device.type
        return crosses and not options.get("non_blocking")
    if kind is _aten.copy_:
        return arguments[0].device != arguments[1].device and not any(arguments[2:])
    return kind in _CHECKED_ON_THE_HOST or bool(_READS_VALUES.intersection(operation.tags))


class _Operations(TorchDispatchMode):
    def __init__(self, found: list[str]) -> None:
        super().__init__()
        self._found = found

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if _waits(func, args, kwargs or {}):
            self._found.append(str(func))
        return func(*args, **(kwargs or {}))


class _Methods(TorchFunctionMode):
    """On the CPU these copy nothing, so they never come to be operations."""

    def __init__(self, found: list[str]) -> None:
        super().__init__()
        self._found = found

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in (Tensor.tolist, Tensor.cpu) and args[0].is_cpu:
            self._found.append(func.__name__)
        return func(*args, **(kwargs or {}))


def synchronisations(work: Callable[[], object], device: torch.device) -> list[str]:
    """One entry for each wait in `work`. On a GPU it is CUDA that reports them."""
    if device.type != "cuda":
        found: list[str] = []
        with _Methods(found), _Operations(found):
            work()
        return found
    before = torch.cuda.get_sync_debug_mode()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        torch.cuda.set_sync_debug_mode("warn")
        try:
            work()
        finally:
            torch.cuda.set_sync_debug_mode(before)
    waits = (each for each in caught if "called a synchronizing" in str(each.message))
    return [f"{each.filename}:{each.lineno}" for each in waits]
