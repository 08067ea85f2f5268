"""A folder for one process at a time. The lock ends with the process, however that ends."""

from __future__ import annotations

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def locked(folder: Path, wait: bool = False) -> Iterator[bool]:
    """Create and lock `folder`. Yields False if another process has it, unless told to `wait`."""
    folder.mkdir(parents=True, exist_ok=True)
    handle, ours = os.open(folder, os.O_RDONLY), True
    try:
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except BlockingIOError:
            ours = False
        except OSError:
            pass  # some cluster file systems have no locks, which must not forbid the work
        yield ours
    finally:
        os.close(handle)
