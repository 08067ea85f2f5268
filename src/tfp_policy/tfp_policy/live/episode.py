"""One live episode: it queries the newest observation whenever it is free, and stops on request."""

from __future__ import annotations

import threading
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from tfp_core.errors import TfpError
from tfp_core.runner import Query, Runner
from tfp_core.sensing.align import Aligned
from tfp_core.sensing.intervals import next_due_ns
from tfp_core.sensing.observation import Observation
from tfp_core.sensing.stamps import to_ns, to_s
from tfp_policy.live.feed import Feed
from tfp_policy.live.inference_thread import InferenceThread
from tfp_policy.live.pace import PaceWatch
from tfp_policy.live.watch import Ending


@dataclass(frozen=True)
class Answer:
    """A query's result, with where it came from and what it cost."""

    query: Query
    index: int
    stamps_ns: dict[str, int]  # by topic, as its message has it
    inference_s: float


class LiveEpisode:
    """Owns its runner, so a slow query of an ended episode can touch nothing of the next one.

    Args:
        runner: Freshly reset.
        feed: This episode's own.
        decode: Turns the messages that are used into an observation.
        publish: Gets each answer, on the inference thread, and never after `stop` returns.
        now_ns: The node's clock.
        max_gap_s: A longer gap between stamps ends the episode.
        added_delay_s: Holds each answer back for this long on the node's clock.
        slow_query_limit: See `PaceWatch`.
    """

    def __init__(
        self,
        runner: Runner,
        feed: Feed,
        decode: Callable[[Aligned[Any]], Observation],
        publish: Callable[[Answer], None],
        now_ns: Callable[[], int],
        max_gap_s: float,
        added_delay_s: float = 0.0,
        slow_query_limit: int = 0,
    ) -> None:
        self.feed = feed
        self.queries = 0
        self.unreadable = 0
        self.last_unreadable = ""
        self.ending: Ending | None = None  # set when the thread cannot go on
        self._runner = runner
        self._decode = decode
        self._now_ns = now_ns
        self._publish: Callable[[Answer], None] | None = publish
        self._max_gap_s = max_gap_s
        self._added_delay_ns = to_ns(added_delay_s)
        self._pace = PaceWatch(runner.info, slow_query_limit)
        self._start_ns = now_ns()
        self._stopped = threading.Event()
        self._publishing = threading.Lock()
        self._finished = threading.Event()

    def start(self, thread: InferenceThread) -> None:
        """Begin as soon as `thread` has finished with the episode before."""
        thread.submit(self._run)

    def stop(self) -> None:
        """Returns at once. A query in progress is dropped with its memory update."""
        with self._publishing:
            self._stopped.set()
            # The callback's owner refers back to this, and that cycle would keep a second of
            # images alive until a full garbage collection.
            self._publish = None
        self.feed.close()

    def join(self, timeout_s: float) -> None:
        self._finished.wait(timeout_s)

    def newest_usable_ns(self) -> int | None:
        """The newest observation's stamp, unless messages have stopped making sense."""
        found = None if self.last_unreadable else self.feed.newest(self._start_ns)
        return None if found is None else found.stamp_ns

    def _run(self) -> None:
        try:
            self._query_until_stopped()
        except TfpError as error:
            self.ending = Ending("inference_failed", str(error))
        except Exception as error:  # noqa: BLE001, since the thread must serve the next episode
            self.ending = Ending("inference_failed", repr(error))
            traceback.print_exc()
        finally:
            self._finished.set()

    def _query_until_stopped(self) -> None:
        due_ns = self._start_ns
        while (source := self.feed.take(due_ns)) is not None:
            began_s = time.perf_counter()
            began_ns = self._now_ns()
            try:
                observation = self._decode(source)
            except TfpError as error:
                # One bad message only lengthens the next interval.
                self.unreadable = self.unreadable + 1
                self.last_unreadable = str(error)
                due_ns = source.stamp_ns + 1
                continue
            self.last_unreadable = ""
            previous_ns = self._runner.snapshot().last_stamp_ns or source.stamp_ns
            if (gap_s := to_s(source.stamp_ns - previous_ns)) > self._max_gap_s:
                self.ending = Ending(
                    "no_observations", f"{gap_s:.2f} s passed between two queries."
                )
                return
            if (ending := self._pace.check(gap_s)) is not None:
                self.ending = ending
                return
            query = self._runner.query(observation)
            stamps_ns = self.feed.header_stamps_ns(source)
            answer = Answer(query, self.queries, stamps_ns, time.perf_counter() - began_s)
            while self._added_delay_ns and self._now_ns() < began_ns + self._added_delay_ns:
                if self._stopped.wait(0.005):
                    return
            with self._publishing:
                if self._publish is None:
                    return
                self._publish(answer)
                self.queries += 1
            due_ns = next_due_ns(source.stamp_ns, self._runner.config.observation.query_period_s)
