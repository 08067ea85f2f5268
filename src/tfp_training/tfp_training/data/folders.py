"""An output folder that appears whole or not at all."""

from __future__ import annotations

import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from tfp_core.errors import TfpError


@contextlib.contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """Yield a hidden folder to fill. On success it becomes `path`, which must hold nothing."""
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise TfpError(f"{path}: already exists and is never overwritten. Choose another --out.")
    # An empty folder may be a mount point or the working directory, which cannot be replaced.
    existed = path.exists()
    name = f".{path.resolve().name}.{os.getpid()}.partial"
    scratch = (path if existed else path.parent) / name
    scratch.mkdir(parents=True)
    try:
        yield scratch
        for entry in list(scratch.iterdir()) if existed else [scratch]:
            entry.rename(path / entry.name if existed else path)
    except OSError as error:
        where = error.filename or path
        raise TfpError(f"{where}: {error.strerror or error}. Nothing was written.") from error
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
