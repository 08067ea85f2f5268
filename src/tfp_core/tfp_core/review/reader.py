"""Reading bags in a child process, so that it never holds up the page or a robot's node."""

from __future__ import annotations

import contextlib
import logging
import subprocess
import sys
import threading
from multiprocessing import Pipe
from multiprocessing.connection import Connection

from tfp_core.errors import TfpError
from tfp_core.review.recording import Recording, Request, read_recording

# Ctrl-C is for the parent, which then ends the child. An orphan ends when it finds the pipe closed.
_CHILD = """
import signal, sys
signal.signal(signal.SIGINT, signal.SIG_IGN)
sys.path[:] = sys.argv[2:]
from tfp_core.review.reader import serve
serve(int(sys.argv[1]))
"""

_log = logging.getLogger(__name__)


def _answer(request: Request) -> Recording | str:
    try:
        return read_recording(request)
    except (TfpError, OSError) as error:
        return str(error).removeprefix(f"{request.path}: ").removeprefix(f"{request.path}/")
    except Exception as error:  # noqa: BLE001 (one strange bag must not end the review)
        _log.exception("%r cannot be read", request.path)
        return f"reading it failed ({error!r}). The terminal shows where"


def serve(descriptor: int) -> None:
    with Connection(descriptor) as pipe, contextlib.suppress(EOFError, OSError):
        while True:
            pipe.send(_answer(pipe.recv()))


class Reader:
    """One child, started when it is first needed. One thread reads, and any may close."""

    def __init__(self) -> None:
        self._child: tuple[subprocess.Popen[bytes], Connection] | None = None
        self._closed = False
        self._lock = threading.Lock()

    def _pipe(self) -> Connection:
        with self._lock:
            if self._closed:
                raise EOFError
            if self._child is None or self._child[0].poll() is not None:
                ours, theirs = Pipe()
                with theirs:
                    command = [sys.executable, "-c", _CHILD, str(theirs.fileno()), *sys.path]
                    process = subprocess.Popen(
                        command, stdin=subprocess.DEVNULL, pass_fds=[theirs.fileno()]
                    )
                self._child = process, ours
            return self._child[1]

    def read(self, request: Request) -> Recording | str:
        """The recording, or why there is none."""
        try:
            pipe = self._pipe()
            pipe.send(request)
            return pipe.recv()
        except (EOFError, OSError):
            self._end_child()
            return "the process that read it ended, perhaps for lack of memory. Try `tfp inspect`"

    def _end_child(self) -> None:
        with self._lock:
            if self._child:
                self._child[0].kill()
                self._child[0].wait()

    def close(self) -> None:
        self._closed = True
        self._end_child()
