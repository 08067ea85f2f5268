"""One take on its way to disk: a bounded queue in front of a thread that owns the bag."""

from __future__ import annotations

import contextlib
import logging
import os
import queue
import threading
from collections import Counter
from collections.abc import Mapping
from typing import Any

from tfp_core.bags import BagWriter, WriteFailed
from tfp_core.errors import TfpError
from tfp_recorder.capture.topics import StoredTopic
from tfp_ros.arrival import Arrival

_SYNC_PERIOD_S = 1.0
# Pictures may fill only part of the queue, so that a slow disk costs frames before it costs joints.
_PICTURE_BYTES = 4096
_PICTURE_SHARE = 0.9
_ENTRY_BYTES = 200

logger = logging.getLogger(__name__)


class TakeWriter:
    """`put` never waits for the disk. What does not fit in the queue is dropped and counted."""

    def __init__(self, bag: BagWriter, topics: Mapping[str, StoredTopic], queue_bytes: int) -> None:
        self.path = bag.path
        # Why writing stopped by itself, or empty.
        self.failure = ""
        self._bag = bag
        self._topics = topics
        self._limit = queue_bytes
        self._queue: queue.SimpleQueue[Arrival | dict[str, Any] | None] = queue.SimpleQueue()
        self._lock = threading.Lock()
        self._queued_bytes = 0
        self._lost: Counter[str] = Counter()
        self._causes: dict[tuple[str, str], int] = {}
        self._described: dict[str, Any] = {}
        self._finished = threading.Event()
        self._writing = threading.Thread(target=self._write, name="write", daemon=True)
        self._writing.start()
        threading.Thread(target=self._sync, name="sync", daemon=True).start()

    @property
    def backlog(self) -> float:
        """How full the queue is, from 0 to 1."""
        return self._queued_bytes / self._limit

    @property
    def lost(self) -> dict[str, int]:
        """Lost messages by received topic, whatever the cause."""
        with self._lock:
            return dict(self._lost)

    def put(self, arrival: Arrival) -> None:
        if arrival.lost_before:
            self._lose(arrival.topic, "in transport", arrival.lost_before)
        size = len(arrival.data) + _ENTRY_BYTES
        limit = self._limit * (_PICTURE_SHARE if size > _PICTURE_BYTES else 1)
        with self._lock:
            fits = self._queued_bytes + size <= limit
            self._queued_bytes += size if fits else 0
        if fits:
            self._queue.put(arrival)
        else:
            self._lose(arrival.topic, "because writing could not keep up")

    def checkpoint(self, **take_updates: Any) -> None:
        """Make what has been put so far, and these details, survive a killed process."""
        self._queue.put(take_updates)

    def close(self, **take_updates: Any) -> None:
        """Write the rest and finish the bag. Check `failure` afterwards."""
        self._queue.put(None)
        self._writing.join()
        if self.failure:
            take_updates["interrupted"] = self.failure
        try:
            self._bag.close(**self._with_losses(take_updates))
        except WriteFailed as error:
            self.failure = self.failure or str(error)
        finally:
            self._finished.set()

    def _lose(self, topic: str, cause: str, count: int = 1) -> None:
        with self._lock:
            self._lost[topic] += count
            self._causes[topic, cause] = self._causes.get((topic, cause), 0) + count

    def _with_losses(self, take_updates: dict[str, Any]) -> dict[str, Any]:
        with self._lock:
            lost = {self._topics[topic].name: count for topic, count in self._lost.items()}
            notes = [f"{topic}: {n} lost {cause}" for (topic, cause), n in self._causes.items()]
        return {**take_updates, "lost": lost, "notes": (*take_updates.get("notes", ()), *notes)}

    def _write(self) -> None:
        try:
            while (item := self._queue.get()) is not None:
                if isinstance(item, Arrival):
                    self._write_message(item)
                else:
                    self._write_checkpoint(self._with_losses(item))
        except TfpError as error:
            self.failure = str(error)
        except Exception as error:
            # Otherwise the thread would die unseen and the take would be saved as if it were whole.
            logger.exception("Writing %s failed", self.path)
            self.failure = f"{self.path}: writing failed: {error!r}."

    def _write_message(self, arrival: Arrival) -> None:
        stored = self._topics[arrival.topic]
        try:
            data = stored.convert(arrival.data) if stored.convert else arrival.data
        except TfpError:
            self._lose(arrival.topic, "because they could not be decoded; try image_format:=raw")
        else:
            self._bag.add_topic(stored.name, stored.type, stored.definition, latched=stored.latched)
            self._bag.write(stored.name, arrival.log_ns, data)
        with self._lock:
            self._queued_bytes -= len(arrival.data) + _ENTRY_BYTES

    def _write_checkpoint(self, take_updates: dict[str, Any]) -> None:
        self._bag.flush()
        if take_updates != self._described:
            self._bag.update(**take_updates)
            self._described = take_updates

    def _sync(self) -> None:
        """Guard against a power cut, on a thread of its own because fsync can take seconds."""
        while not self._finished.wait(_SYNC_PERIOD_S):
            # A failing disk is reported by the writing thread.
            with contextlib.suppress(OSError):
                for path in self.path.glob("*.mcap"):
                    with path.open("rb") as file:
                        os.fsync(file.fileno())
