"""Replacing a file so that a reader, or a crash, sees the old one or the new one."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tfp_core.errors import TfpError, WriteError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path to write; on success it takes the place of `path`."""
    scratch = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        yield scratch
        with scratch.open("rb") as file:
            os.fsync(file.fileno())
        scratch.replace(path)
    except TfpError:
        raise
    except OSError as error:
        raise WriteError(path, error) from error
    finally:
        with suppress(OSError):
            scratch.unlink()
