"""Cache entries as NumPy's uncompressed `.npz`, whose zip checksums show any damage.

`np.load` reads them too. It would copy the pictures into memory, as `np.savez` would need them
there, so here they are written in parts and read by mapping.
"""

from __future__ import annotations

import errno
import json
import os
import struct
import tempfile
import zipfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from tfp_training.data.mapping import map_file

PARTIAL_SUFFIX = ".partial"

_METADATA = "metadata.json"
_LOCAL_HEADER = struct.Struct("<26xHH")  # of a zip member: the lengths of its name and its extras
_DAMAGE = (zipfile.BadZipFile, EOFError, KeyError, RuntimeError, ValueError)


@dataclass(frozen=True)
class Pictures:
    """A uint8 array that is never whole in memory."""

    shape: tuple[int, ...]
    frames: Iterable[bytes]


def write_npz(
    path: Path, metadata: Mapping[str, Any], arrays: Mapping[str, NDArray[Any] | Pictures]
) -> None:
    """Replace `path` in one step: readers, and other writers, see the old file or the new one."""
    descriptor, scratch = tempfile.mkstemp(PARTIAL_SUFFIX, dir=path.parent)
    partial = Path(scratch)  # not named by process id: hosts and containers may share the folder
    try:
        with os.fdopen(descriptor, "wb") as file:
            with zipfile.ZipFile(file, "w") as archive:
                for name, array in arrays.items():
                    with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                        if isinstance(array, Pictures):
                            header = {"descr": "|u1", "fortran_order": False, "shape": array.shape}
                            npy.write_array_header_1_0(member, header)
                            member.writelines(array.frames)
                        else:
                            np.save(member, array)
                archive.writestr(_METADATA, json.dumps(metadata))
            file.flush()
            os.fsync(descriptor)  # or a power cut could leave a good name on zeros
        partial.chmod(path.parent.stat().st_mode & 0o666)  # a shared cache stays shared
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _view(archive: zipfile.ZipFile, name: str, content: NDArray[np.uint8]) -> NDArray[Any]:
    entry = archive.getinfo(name)
    with archive.open(entry) as member:
        npy.read_magic(member)
        shape, fortran_order, dtype = npy.read_array_header_1_0(member)
        header_size = member.tell()
    lengths = _LOCAL_HEADER.unpack_from(content.data, entry.header_offset)
    start = entry.header_offset + _LOCAL_HEADER.size + sum(lengths)
    values = content[start + header_size : start + entry.file_size].view(dtype)
    # Zip aligns nothing, so all but the pictures are usually copied.
    array = np.require(values, requirements="A").reshape(shape, order="F" if fortran_order else "C")
    array.flags.writeable = False
    return array


def read_npz(
    path: Path, verify: bool = True
) -> tuple[dict[str, Any], dict[str, NDArray[Any]]] | None:
    """The metadata and read-only arrays, or None if the file is missing, cut short or damaged.

    Finding damage takes one read of the whole file, which `verify=False` saves.
    """
    try:
        with path.open("rb") as file, zipfile.ZipFile(file) as archive:
            if any(entry.compress_type != zipfile.ZIP_STORED for entry in archive.infolist()):
                return None
            if verify and archive.testzip() is not None:
                return None
            content = map_file(file)
            names = [name for name in archive.namelist() if name != _METADATA]
            arrays = {name.removesuffix(".npy"): _view(archive, name, content) for name in names}
            return json.loads(archive.read(_METADATA)), arrays
    except _DAMAGE:
        return None
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.EINVAL):  # a damaged offset makes a seek invalid
            return None
        raise
