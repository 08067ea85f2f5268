"""Named arrays and a JSON header in one file, mapped without keeping the file open."""

from __future__ import annotations

import ctypes
import json
import math
import mmap
import os
import struct
import tempfile
import weakref
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

PARTIAL_SUFFIX = ".partial"

_TRAILER = struct.Struct("<QI8s")  # the header's length, the CRC-32 of all before this, _MAGIC
_MAGIC = b"TFPARRY2"
_BLOCK_BYTES = 2**20
_ALIGNMENT = 64

# Python's own mmap holds a descriptor for each mapping (until 3.13), and a data set has more
# episodes than a process may have descriptors.
_libc = ctypes.CDLL(None, use_errno=True)
_libc.mmap.restype = ctypes.c_void_p
_libc.mmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_long]
_libc.munmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t]


@dataclass(frozen=True)
class Streamed:
    """An array that is never whole in memory."""

    dtype: str
    shape: tuple[int, ...]
    parts: Iterable[bytes]


def _checksum(file: BinaryIO, size: int) -> int:
    """Of the first `size` bytes. They are read, not mapped, so they do not stay resident."""
    crc = 0
    for start in range(0, size, _BLOCK_BYTES):
        crc = zlib.crc32(os.pread(file.fileno(), min(_BLOCK_BYTES, size - start), start), crc)
    return crc


def write_arrays(
    path: Path, header: Mapping[str, Any], arrays: Mapping[str, NDArray[Any] | Streamed]
) -> None:
    """Replace `path` in one step: readers, and other writers, see the old file or the new one."""
    descriptor, scratch = tempfile.mkstemp(PARTIAL_SUFFIX, dir=path.parent)
    partial = Path(scratch)  # not named by process id: hosts and containers may share the folder
    try:
        with os.fdopen(descriptor, "wb") as file:
            places = {}
            for name, array in arrays.items():
                file.write(bytes(-file.tell() % _ALIGNMENT))
                places[name] = np.dtype(array.dtype).str, array.shape, file.tell()
                file.writelines(array.parts if isinstance(array, Streamed) else [array.tobytes()])
            text = json.dumps({"header": header, "arrays": places}).encode()
            file.write(text)
            file.flush()
            file.write(_TRAILER.pack(len(text), _checksum(file, file.tell()), _MAGIC))
            file.flush()
            os.fsync(descriptor)  # or a power cut could leave a good name on zeros
        partial.chmod(path.parent.stat().st_mode & 0o666)  # a shared cache stays shared
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _map(descriptor: int, size: int) -> NDArray[np.uint8]:
    address = _libc.mmap(None, size, mmap.PROT_READ, mmap.MAP_SHARED, descriptor, 0)
    if address == ctypes.c_void_p(-1).value:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    owner = _Mapped(address, size)
    weakref.finalize(owner, _libc.munmap, address, size).atexit = False
    return np.asarray(owner)


class _Mapped:
    """Read-only memory that NumPy keeps alive for as long as any view of it exists."""

    def __init__(self, address: int, size: int) -> None:
        self.__array_interface__ = {
            "version": 3,
            "typestr": "|u1",
            "shape": (size,),
            "data": (address, True),
        }


def map_arrays(
    path: Path, verify: bool = True
) -> tuple[dict[str, Any], dict[str, NDArray[Any]]] | None:
    """The header and read-only arrays, or None if the file is missing, cut short or damaged.

    Finding damage takes one read of the whole file, which `verify=False` saves.
    """
    try:
        with path.open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            end = size - _TRAILER.size
            if end <= 0:
                return None
            length, crc, magic = _TRAILER.unpack(os.pread(file.fileno(), _TRAILER.size, end))
            if magic != _MAGIC or length > end or (verify and crc != _checksum(file, end)):
                return None
            about = json.loads(os.pread(file.fileno(), length, end - length))
            memory = _map(file.fileno(), size)
        arrays = {}
        for name, (dtype, shape, start) in about["arrays"].items():
            stop = start + math.prod(shape) * np.dtype(dtype).itemsize
            arrays[name] = memory[start:stop].view(dtype).reshape(shape)
        return about["header"], arrays
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return None
