"""Building a C kernel, and handing it tensors."""

from __future__ import annotations

import ctypes
import os
import shlex
import subprocess
import tempfile
from pathlib import Path

from torch import Tensor

from tfp_core.errors import TfpError

_FLAGS = "-O3 -march=native -fno-trapping-math -shared -fPIC"


def build(source: Path, *flags: str) -> ctypes.CDLL:
    """Compile for this processor, which takes about a second. An error says what failed."""
    compiler = shlex.split(os.environ.get("CC") or "cc")
    with tempfile.TemporaryDirectory(prefix="tfp-kernel-") as folder:
        built = str(Path(folder, source.stem + ".so"))
        try:
            command = [*compiler, *_FLAGS.split(), *flags, str(source), "-o", built]
            subprocess.run(command, check=True, capture_output=True, text=True)
            return ctypes.CDLL(built)
        except (OSError, subprocess.CalledProcessError) as error:
            cause = getattr(error, "stderr", "").strip()[:300] or error
            raise TfpError(f"'{compiler[0]}' failed: {cause}") from error


def pointers(*arrays: Tensor) -> list[ctypes.c_void_p]:
    if not all(array.is_cpu and array.is_contiguous() for array in arrays):
        raise ValueError("a kernel takes contiguous tensors on the CPU")
    return [ctypes.c_void_p(array.data_ptr()) for array in arrays]
