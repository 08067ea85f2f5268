"""Mapping a file into memory without keeping it open.

`mmap.mmap` and `np.memmap` hold a descriptor for each mapping (until Python 3.13), and a data set
can have more episodes than a process may have descriptors.
"""

from __future__ import annotations

import ctypes
import mmap
import os
import weakref
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

_libc = ctypes.CDLL(None, use_errno=True)
_libc.mmap.restype = ctypes.c_void_p
_libc.mmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_long]
_libc.munmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t]
_libc.madvise.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]


class _Mapping:
    """Read-only memory that NumPy keeps alive for as long as any view of it exists."""

    def __init__(self, address: int, size: int) -> None:
        self.span = address, size
        self.__array_interface__ = {
            "version": 3,
            "typestr": "|u1",
            "shape": (size,),
            "data": (address, True),
        }
        weakref.finalize(self, _libc.munmap, address, size).atexit = False


def map_file(file: BinaryIO) -> NDArray[np.uint8]:
    """All the bytes of `file`, which may then be closed."""
    size = os.fstat(file.fileno()).st_size
    address = _libc.mmap(None, size, mmap.PROT_READ, mmap.MAP_SHARED, file.fileno(), 0)
    if address == ctypes.c_void_p(-1).value:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return np.asarray(_Mapping(address, size))


def release(array: object) -> None:
    """If `array` views a mapped file, stop holding the pages that were read. It stays valid."""
    while isinstance(array, np.ndarray):
        array = array.base
    if isinstance(array, _Mapping):
        _libc.madvise(*array.span, mmap.MADV_DONTNEED)
