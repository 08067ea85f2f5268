"""Processes that compete for the CPU, to try the graph on a busy computer."""

from __future__ import annotations

import contextlib
import os
import subprocess
import sys
from collections.abc import Iterator

# It ends by itself if its parent is killed, and leaves Ctrl-C to the parent.
_SPIN = """
import os, signal, sys
signal.signal(signal.SIGINT, signal.SIG_IGN)
while os.getppid() == int(sys.argv[1]):
    sum(range(100_000))
"""


@contextlib.contextmanager
def busy_cores(count: int) -> Iterator[list[subprocess.Popen[bytes]]]:
    """Keep `count` processes spinning."""
    command = [sys.executable, "-S", "-c", _SPIN, str(os.getpid())]
    with contextlib.ExitStack() as stack:
        children = []
        for _ in range(count):
            children.append(stack.enter_context(subprocess.Popen(command)))
            stack.callback(children[-1].kill)
        yield children
