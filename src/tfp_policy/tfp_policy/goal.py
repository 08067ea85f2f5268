"""One accepted `run_episode` goal, from its first query to its result."""

from __future__ import annotations

import time
import uuid
from collections.abc import Callable

from rclpy.action.server import ServerGoalHandle
from rclpy.node import Node

from tfp_core.config.goals import format_goal, read_goal
from tfp_core.runner import Runner
from tfp_core.sensing.stamps import stamp_ns
from tfp_msgs.action import RunEpisode
from tfp_msgs.msg import ArmStatus, EpisodeEvent, MemoryState
from tfp_policy.deferred_action import Finish
from tfp_policy.inputs import Inputs
from tfp_policy.live.episode import Answer, LiveEpisode
from tfp_policy.live.inference_thread import InferenceThread
from tfp_policy.live.pace import CADENCE_MARGIN
from tfp_policy.live.uptake import Uptake
from tfp_policy.live.watch import Ending, EpisodeWatch
from tfp_policy.outputs import Outputs
from tfp_policy.policy_parameters import PolicyParameters
from tfp_policy.surroundings import Surroundings
from tfp_ros.convert import to_key_values


def requested_values(request: RunEpisode.Goal) -> dict[str, float]:
    """The values of the task's goals, which are a request's options."""
    return read_goal((pair.key, pair.value) for pair in request.options)


class Goal:
    """Runs an episode and decides when it ends. `finish` gets the result then."""

    def __init__(
        self,
        node: Node,
        handle: ServerGoalHandle,
        finish: Finish,
        runner: Runner,
        thread: InferenceThread,
        inputs: Inputs,
        outputs: Outputs,
        surroundings: Surroundings,
        arm: ArmStatus | None,
        settings: PolicyParameters,
        default_duration_s: float,
    ) -> None:
        request = handle.request
        self.id: str = request.episode_id or uuid.uuid4().hex[:12]
        self.ended = False
        self._finish = finish
        self.latest: MemoryState | None = None
        self._node = node
        self._handle = handle
        self._inputs = inputs
        self._outputs = outputs
        self._info = runner.info
        self._settings = settings
        self._surroundings = surroundings
        clock = node.get_clock()
        self._now_ns: Callable[[], int] = lambda: clock.now().nanoseconds
        self._start_ns = self._now_ns()
        self._warned: set[str] = set()
        self._reported: MemoryState | None = None
        self._outside_cadence = 0
        self._driver_heard_s: float | None = None
        self._arm = arm
        self._uptake = Uptake(self.id, arm)
        self._watch = EpisodeWatch(
            request.max_duration_s or default_duration_s,
            settings.silence_limit_s,
            settings.startup_limit_s,
            time.monotonic(),
        )
        values = requested_values(request)
        runner.reset(request.instruction, self.id, values)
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
        about = {"checkpoint": settings.checkpoint}
        if values:
            about["goal"] = format_goal(values)
        outputs.event(self.id, EpisodeEvent.STARTED, instruction, **about)
        if warning := self._info.instruction_warning(instruction):
            self._warn_once("instruction", warning)
        self.episode.start(thread)
        self.check()

    def _warn_once(self, about: str, text: str) -> None:
        if about not in self._warned:
            self._warned.add(about)
            self._node.get_logger().warning(text)
            self._outputs.event(self.id, EpisodeEvent.WARNING, text)

    def _publish(self, answer: Answer) -> None:
        # Before every chunk, since a robot may start to listen in mid-episode.
        if refusal := self._refuse_checkpoint():
            self.episode.ending = refusal
            return
        if not self._outputs.has_follower:
            text = f"Nothing subscribes to {self._outputs.chunk_topic}, so no robot moves."
            self._warn_once("unheard", text)
        self.latest = self._outputs.answer(answer)
        (low_s, high_s) = self._info.cadence_s
        dt_s = answer.query.dt_s
        if answer.index and not low_s / CADENCE_MARGIN <= dt_s <= high_s * CADENCE_MARGIN:
            self._outside_cadence += 1
            self._warn_once(
                "cadence",
                f"An interval of {dt_s:.3f} s is outside the trained range of {low_s:.3f} to "
                f"{high_s:.3f} s, so timing may be off. Check the camera's rate and the machine's "
                "load, or widen training.cadence_s.",
            )

    def _refuse_checkpoint(self) -> Ending | None:
        allowed = self._settings.allow_simulated_checkpoint
        refusal = self._surroundings.refuse_checkpoint(self._info, allowed, self._arm)
        return Ending("driver_stopped", refusal) if refusal else None

    def hear_driver(self, status: ArmStatus) -> None:
        """End the episode if the arm is no longer this policy's to command."""
        self._arm = status
        ending = self._refuse_checkpoint()
        if ending is None and stamp_ns(status.header.stamp) > self._start_ns:
            self._driver_heard_s = time.monotonic()
            ending = self._uptake.hear(status, self.episode.queries)
            if ending is None and not status.enabled:
                self._warn_once(
                    "locked", "The driver is locked, so the arm stays. Call driver/enable."
                )
            elif ending is None and self._uptake.refused:
                self._warn_once("refused", f"The driver refused a chunk: {self._uptake.refusal}")
        if ending is not None:
            self.end(ending)

    def _at_full_time(self, ending: Ending) -> Ending:
        """Time alone is no success: the policy must have answered, and the driver obeyed."""
        if self.episode.queries:
            return self._uptake.shortfall(self.episode.queries) or ending
        if self.episode.newest_usable_ns() is None:
            return Ending("no_observations")
        return Ending("too_slow", f"No query finished within {self._watch.elapsed_s:g} s.")

    def check(self) -> None:
        """Call often, on the steady clock: sends feedback, and ends the episode when it is time."""
        episode = self.episode
        steady_s = time.monotonic()
        for topic, causes in episode.feed.rejected().items():
            for cause in causes:
                self._warn_once(f"{topic} {cause}", f"{topic}: ignoring {cause} stamps.")
        if episode.last_unreadable:
            self._warn_once("unreadable", episode.last_unreadable)
        ending = episode.ending or self._watch.check(
            self._now_ns(), steady_s, episode.newest_usable_ns(), self._uptake.taken_over
        )
        if ending is not None and ending.reason == RunEpisode.Result.MAX_DURATION:
            ending = self._at_full_time(ending)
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
            conclude = self._handle.canceled
        elif ending.reason == RunEpisode.Result.MAX_DURATION:
            conclude = self._handle.succeed
        else:
            self._node.get_logger().error(f"Episode ended: {summary}")
            conclude = self._handle.abort
        rejected = self.episode.feed.rejected().values()
        counts = {"outside_cadence": self._outside_cadence, "unreadable": self.episode.unreadable}
        counts |= {f"received {topic}": n for topic, n in self.episode.feed.received.items()}
        counts |= {"chunks_accepted": self._uptake.accepted, "chunks_refused": self._uptake.refused}
        self._finish(
            conclude,
            RunEpisode.Result(
                episode_id=self.id,
                reason=ending.reason,
                detail=ending.detail,
                duration_s=self._watch.elapsed_s,
                queries=self.episode.queries,
                rejected_stamps=sum(causes.total() for causes in rejected),
                values=to_key_values(counts),
            ),
        )
