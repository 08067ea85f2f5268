"""Reads a camera in a child process, because a camera library can hang beyond any thread's help."""

from __future__ import annotations

import contextlib
import fcntl
import subprocess
import sys
from collections.abc import Callable
from multiprocessing.connection import Connection, Pipe

from tfp_core.errors import TfpError
from tfp_ros.cameras import CameraSection, Frame, Source

Opener = Callable[[CameraSection, bool], Source]

_PIPE_BYTES = 2**20  # One 640x480 frame, and the most that Linux allows by default.


class Worker:
    """The parent's end of one attempt to stream."""

    def __init__(self, opener: Opener, section: CameraSection, reset: bool) -> None:
        orders, self._orders = Pipe(duplex=False)
        self._frames, frames = Pipe(duplex=False)
        # A frame that does not fit crosses in pieces, and on a busy computer each waits its turn.
        with contextlib.suppress(OSError):
            fcntl.fcntl(frames, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
        with orders, frames:
            self._orders.send((opener, section, reset))
            ends = [orders.fileno(), frames.fileno()]
            self._process = subprocess.Popen(
                [sys.executable, "-m", __name__, *map(str, ends)],
                pass_fds=ends,
                stdin=subprocess.DEVNULL,
                start_new_session=True,  # Ctrl-C is the parent's, which then ends this in order.
            )

    def receive(self, timeout_s: float) -> Frame | None:
        """The next frame, if one comes in time. Raises what went wrong in the child."""
        try:
            received = self._frames.recv() if self._frames.poll(timeout_s) else None
        except (EOFError, OSError) as error:
            raise TfpError("its library crashed. Plug the camera in again.") from error
        if isinstance(received, TfpError):
            raise received
        return received

    def stop(self, patience_s: float = 2.0) -> None:
        """Let the child release the device, which a RealSense needs; kill it if that hangs."""
        self._orders.close()
        self._frames.close()
        try:
            self._process.wait(patience_s)
        except subprocess.TimeoutExpired:
            self._process.kill()
            with contextlib.suppress(subprocess.TimeoutExpired):  # It may be stuck in the kernel.
                self._process.wait(patience_s)


def _stream(orders: Connection, frames: Connection) -> None:
    opener, section, reset = orders.recv()
    try:
        with contextlib.closing(opener(section, reset)) as source:
            frame = None
            # The parent sends nothing more, so `orders` turns readable only when it closes.
            while not orders.poll(0.0 if frame else 0.01):
                if frame := source.read():
                    frames.send(frame)
    except TfpError as error:
        frames.send(error)


if __name__ == "__main__":
    with contextlib.suppress(ConnectionError, EOFError):  # The parent has gone.
        _stream(*(Connection(int(end)) for end in sys.argv[1:]))
