"""The one thread on which a node's runtime is made, warmed up and queried."""

from __future__ import annotations

import threading
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any, TypeVar

Result = TypeVar("Result")


class InferenceThread:
    """Does its jobs in order, so an ended episode's last query is over before the next begins.

    CUDA graphs belong to the thread that recorded them, and reuse their buffers at every replay.
    Unlike an executor's thread this is a daemon, so a query that hangs cannot keep the node alive.
    """

    def __init__(self) -> None:
        self._jobs: SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None] = SimpleQueue()
        threading.Thread(target=self._work, name="inference", daemon=True).start()

    def submit(self, job: Callable[[], Result]) -> Future[Result]:
        future: Future[Result] = Future()
        self._jobs.put((job, future))
        return future

    def close(self) -> None:
        """Returns at once. The thread ends after the jobs that it has."""
        self._jobs.put(None)

    def _work(self) -> None:
        while self._do_next():
            pass

    def _do_next(self) -> bool:
        # A function of its own, so that nothing of a finished job is held during the next wait.
        if (entry := self._jobs.get()) is None:
            return False
        job, future = entry
        try:
            future.set_result(job())
        except Exception as error:  # noqa: BLE001, since whoever waits for the job gets it
            future.set_exception(error)
        return True
