"""One accepted `run_episode` goal, from its first query to its result."""

from __future__ import annotations

import time
import uuid
from collections.abc import Callable

from rclpy.action.server import ServerGoalHandle
from rclpy.node import Node

from tfp_core.runner import Runner
from tfp_core.sensing.stamps import stamp_ns, to_s
from tfp_msgs.action import RunEpisode
from tfp_msgs.msg import ArmStatus, EpisodeEvent, MemoryState
from tfp_policy.deferred_action import Finish
from tfp_policy.inputs import Inputs
from tfp_policy.live.episode import Answer, LiveEpisode
from tfp_policy.live.pace import CADENCE_MARGIN
from tfp_policy.live.watch import Ending, EpisodeWatch
from tfp_policy.live.wiring import refuse_on_hardware
from tfp_policy.outputs import Outputs
from tfp_policy.policy_parameters import PolicyParameters
from tfp_ros.convert import to_key_values

# Longer than the default limits on silence, whose endings name their cause more exactly.
_IGNORED_LIMIT_S = 6.0


class Goal:
    """Runs an episode and decides when it ends. `finish` gets the result then."""

    def __init__(
        self,
        node: Node,
        handle: ServerGoalHandle,
        finish: Finish,
        runner: Runner,
        inputs: Inputs,
        outputs: Outputs,
        settings: PolicyParameters,
        default_duration_s: float,
    ) -> None:
        request = handle.request
        self.id: str = request.episode_id or uuid.uuid4().hex[:12]
        self.ended, self._finish = False, finish
        self.latest: MemoryState | None = None
        self._node, self._handle, self._inputs, self._outputs = node, handle, inputs, outputs
        self._info, self._settings = runner.info, settings
        clock = node.get_clock()
        self._now_ns: Callable[[], int] = lambda: clock.now().nanoseconds
        self._start_ns = self._now_ns()
        self._warned: set[str] = set()
        self._reported: MemoryState | None = None
        self._outside_cadence = 0
        self._driver_heard_s: float | None = None
        self._driver_was_enabled = False
        self._accepted: tuple[int, int] | None = None  # the driver's count, and since what stamp
        self._watch = EpisodeWatch(
            request.max_duration_s or default_duration_s,
            settings.silence_limit_s,
            settings.startup_limit_s,
            time.monotonic(),
        )
        runner.reset(request.instruction, self.id)
        self.episode = LiveEpisode(
            runner,
            inputs.renew_feed(),
            inputs.decode,
            self._publish,
            self._now_ns,
            settings.silence_limit_s,
            settings.inference_delay_s,
            settings.slow_query_limit,
        )
        instruction = runner.snapshot().instruction
        outputs.event(self.id, EpisodeEvent.STARTED, instruction, checkpoint=settings.checkpoint)
        self.episode.start()
        self.check()

    def _warn_once(self, about: str, text: str) -> None:
        if about not in self._warned:
            self._warned.add(about)
            self._node.get_logger().warning(text)
            self._outputs.event(self.id, EpisodeEvent.WARNING, text)

    def _publish(self, answer: Answer) -> None:
        self.latest = self._outputs.answer(answer)
        (low_s, high_s), dt_s = self._info.cadence_s, answer.query.dt_s
        if answer.index and not low_s / CADENCE_MARGIN <= dt_s <= high_s * CADENCE_MARGIN:
            self._outside_cadence += 1
            self._warn_once(
                "cadence",
                f"An interval of {dt_s:.3f} s is outside the trained range of {low_s:.3f} to "
                f"{high_s:.3f} s, so timing may be off. Check the camera's rate and the machine's "
                "load, or widen training.cadence_s.",
            )

    def hear_driver(self, status: ArmStatus) -> None:
        """End the episode if the arm is no longer this policy's to command."""
        allowed = self._settings.allow_simulated_checkpoint
        if not status.simulated and (refusal := refuse_on_hardware(self._info, allowed)):
            self.end(Ending("driver_stopped", refusal))
        if stamp_ns(status.header.stamp) <= self._start_ns:
            return  # sent before this episode
        self._driver_heard_s = time.monotonic()
        if status.state == ArmStatus.FAULT or (self._driver_was_enabled and not status.enabled):
            self.end(Ending("driver_stopped", f"Driver {status.state}: {status.reason}"))
        elif status.source in ("teleop", "home"):
            self.end(Ending("driver_stopped", f"The arm was taken over by {status.source}."))
        elif not status.enabled:
            self._warn_once(
                "locked", "The driver is locked, so the arm stays. Call a1_driver/enable."
            )
        elif self._ignored_s(status) > _IGNORED_LIMIT_S:
            refusal = {pair.key: pair.value for pair in status.values}.get("last_refusal")
            why = refusal or status.reason if self.episode.queries else "No query has finished."
            detail = f"The driver took no chunk for {_IGNORED_LIMIT_S:g} s: {why}"
            self.end(Ending("driver_stopped", detail))
        self._driver_was_enabled |= status.enabled

    def _ignored_s(self, status: ArmStatus) -> float:
        """How long the enabled driver has gone without accepting a chunk of this episode."""
        count = status.chunks_accepted if status.episode_id == self.id else -1
        now_ns = stamp_ns(status.header.stamp)
        if self._accepted is None or self._accepted[0] != count:
            self._accepted = (count, now_ns)
        return to_s(now_ns - self._accepted[1])

    def check(self) -> None:
        """Call often, on the steady clock: sends feedback, and ends the episode when it is time."""
        episode, steady_s = self.episode, time.monotonic()
        for topic, causes in episode.feed.rejected().items():
            for cause in causes:
                self._warn_once(f"{topic} {cause}", f"{topic}: ignoring {cause} stamps.")
        if episode.last_unreadable:
            self._warn_once("unreadable", episode.last_unreadable)
        ending = episode.ending or self._watch.check(
            self._now_ns(), steady_s, episode.newest_usable_ns()
        )
        if self._handle.is_cancel_requested:
            ending = Ending("canceled")
        elif ending == Ending("no_observations"):
            ending = Ending(
                ending.reason, episode.last_unreadable or " ".join(self._inputs.explain())
            )
        elif steady_s - (self._driver_heard_s or steady_s) > self._settings.silence_limit_s:
            ending = ending or Ending("driver_stopped", "arm_status has stopped. Is the driver up?")
        if ending is not None:
            self.end(ending)
        elif (latest := self.latest) is not self._reported and latest is not None:
            self._reported = latest
            self._handle.publish_feedback(
                RunEpisode.Feedback(
                    episode_id=self.id,
                    elapsed_s=self._watch.elapsed_s,
                    queries=latest.query_index + 1,
                    dt_s=latest.dt_s,
                    latency_s=latest.latency_s,
                )
            )

    def end(self, ending: Ending) -> None:
        if self.ended:
            return
        self.ended = True
        self.episode.stop()
        summary = f"{ending.reason}: {ending.detail}" if ending.detail else ending.reason
        self._outputs.event(self.id, EpisodeEvent.ENDED, summary)
        if self._handle.is_cancel_requested:
            self._handle.canceled()
        elif ending.reason == RunEpisode.Result.MAX_DURATION:
            self._handle.succeed()
        else:
            self._node.get_logger().error(f"Episode ended: {summary}")
            self._handle.abort()
        rejected = self.episode.feed.rejected().values()
        counts = {"outside_cadence": self._outside_cadence, "unreadable": self.episode.unreadable}
        counts |= {f"received {topic}": n for topic, n in self.episode.feed.received.items()}
        self._finish(
            RunEpisode.Result(
                episode_id=self.id,
                reason=ending.reason,
                detail=ending.detail,
                duration_s=self._watch.elapsed_s,
                queries=self.episode.queries,
                rejected_stamps=sum(causes.total() for causes in rejected),
                values=to_key_values(counts),
            )
        )
