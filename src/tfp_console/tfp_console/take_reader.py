"""What the console learns from stored takes, read on a thread that nothing waits for."""

from __future__ import annotations

import math
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from tfp_console.parameters import ConsoleParameters
from tfp_console.pictures import Earlier, load_earlier
from tfp_console.review import Review
from tfp_console.session import Notice
from tfp_console.tally import Progress, Tally
from tfp_core.bags import find_bags
from tfp_core.config import TaskConfig
from tfp_ros.take_folder import TakeFolder

# Review may annotate a take at any time, also from another process.
_RECOUNT_PERIOD_S = 1.0


class TakeReader:
    """Keeps `earlier`, the view to line the cameras up with, and while recording, `progress`."""

    def __init__(self, settings: ConsoleParameters, config: TaskConfig) -> None:
        self.folder = TakeFolder(settings.output, config.name)
        self.earlier: Earlier | None = None
        self.recording: Path | None = None
        self._config = config
        self._reference = find_bags([settings.reference]) if settings.reference else None
        self._tally = Tally(self.folder, config) if settings.mode == "record" else None
        self._thread = ThreadPoolExecutor(1, "read")
        self._reviews: deque[Future[Review]] = deque()
        self._counting: Future[None] | None = None
        self._counted_s = -math.inf
        self._thread.submit(self._find_earlier)

    @property
    def progress(self) -> Progress:
        return self._tally.progress if self._tally else Progress()

    def follow(self, recording: Path | None, ended: Path | None) -> None:
        """The recorder has started, ended, discarded or restored a take."""
        self.recording = recording
        self._counted_s = -math.inf
        if ended is not None and self._tally is not None:
            self._thread.submit(self._tally.count, recording)
            self._reviews.append(self._thread.submit(self._tally.check, ended))
        if recording is None and self._reference is None:
            self._thread.submit(self._find_earlier)

    def step(self, now_s: float) -> None:
        if self._tally is None or (self._counting and not self._counting.done()):
            return
        behind = self.progress.unchecked and self.recording is None
        if behind or now_s - self._counted_s > _RECOUNT_PERIOD_S:
            self._counted_s = now_s
            self._counting = self._thread.submit(self._tally.recount, self.recording)

    def next_verdict(self) -> Notice | None:
        """On the oldest take that has ended and been read since the last call."""
        if self._reviews and self._reviews[0].done():
            return self._reviews.popleft().result().notice
        return None

    def _find_earlier(self) -> None:
        self.earlier = load_earlier(self._reference or self.folder.takes(), self._config)

    def close(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)
