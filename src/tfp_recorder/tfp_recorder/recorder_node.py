"""The recorder node: one bag per take, started and ended through services."""

from __future__ import annotations

import contextlib
import functools
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path

import cv2
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from rclpy.serialization import deserialize_message
from rclpy.task import Future
from std_srvs.srv import Trigger

from tfp_core.bags import BagWriter, TakeInfo
from tfp_core.bags.definitions import JOINT_STATE
from tfp_core.bags.take import note_control
from tfp_core.config import load_config
from tfp_core.config.goals import Goal, format_goal, parse_goal
from tfp_core.errors import TfpError
from tfp_core.sensing.stamps import stamp_ns, to_ns, to_s
from tfp_msgs.msg import ArmStatus, EpisodeEvent, SimOutcome
from tfp_recorder.capture.goals import GoalDraws
from tfp_recorder.capture.health import Health
from tfp_recorder.capture.recorder import Recorder, Take
from tfp_recorder.parameters import RecorderParameters
from tfp_recorder.recorded_topics import command_topic, recorded_topics
from tfp_ros import qos
from tfp_ros.convert import to_header
from tfp_ros.inbox import Inbox
from tfp_ros.parameters import declare_parameters
from tfp_ros.process import run_node, steady_timer
from tfp_ros.status import RECORDER_STATUS, control_of, stream_statuses, to_status, values_of
from tfp_ros.take_folder import TakeFolder

_DRAIN_PERIOD_S = 0.04
_STATUS_PERIOD_S = 0.2
_BACKLOG_WARNING = 0.25


class RecorderNode(Node):
    """Serves `recorder/start`, `save`, `save_failure`, `discard` and `undo`."""

    def __init__(self) -> None:
        super().__init__("recorder")
        settings = self._settings = declare_parameters(self, RecorderParameters)
        config = load_config(settings.task)
        simulated = settings.origin == "simulated"
        image_format = settings.image_format
        if image_format == "auto":
            image_format = "raw" if simulated else "jpeg"
        topics = recorded_topics(config, image_format, settings.jpeg_quality)
        info = TakeInfo.for_task(config, origin=settings.origin, source=settings.source)
        cameras = {camera.name: topics[camera.topic].stored.name for camera in config.cameras}
        self._robot = config.robot
        self._stored = {name: topic.stored for name, topic in topics.items()}
        self._recorder = Recorder(
            TakeFolder(settings.output, config.name),
            info.updated(roles=info.roles.model_copy(update={"cameras": cameras})),
            self._stored,
            queue_bytes=round(settings.queue_mb * 1e6),
            min_free_bytes=round(settings.min_free_gb * 1e9),
            open_bag=functools.partial(BagWriter, compression=settings.compression),
        )
        self._recorder.folder.prepare()
        self._goals = GoalDraws(config, settings.goal, len(self._recorder.folder.takes()))
        self._health = Health(config, simulated)
        self._outcome: SimOutcome | None = None
        self._starts: list[tuple[float, Future]] = []
        self._diagnostics = DiagnosticArray()

        self._inbox = Inbox(self)
        for name, topic in topics.items():
            latched = topic.stored.latched
            self._inbox.add(
                name, topic.message_type, topic.depth, latched=latched, count_losses=True
            )
        self._status = self.create_publisher(DiagnosticArray, RECORDER_STATUS, qos.LATCHED)
        self._shared_status = self.create_publisher(DiagnosticArray, "/diagnostics", qos.RELIABLE)
        # Its own group, so that the timers run while a start waits for its streams.
        self.create_service(
            Trigger, "recorder/start", self._on_start, callback_group=ReentrantCallbackGroup()
        )
        self._serve("save", "Saved as a success.", self._save_success)
        self._serve("save_failure", "Saved as a failure.", lambda: self._recorder.save("failure"))
        self._serve("discard", "Discarded. recorder/undo brings it back.", self._recorder.discard)
        self._serve("undo", "Restored.", self._recorder.undo)
        steady_timer(self, _DRAIN_PERIOD_S, self._tick)
        steady_timer(self, _STATUS_PERIOD_S, self._publish_status)
        steady_timer(self, _STATUS_PERIOD_S, self._follow_command_types)
        steady_timer(self, 1.0, self._every_second)

    def _serve(self, name: str, done: str, action: Callable[[], Path]) -> None:
        def serve(_: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
            self._receive()  # what arrived before the request belongs to the take
            remarks = self._lacking_commands() if name.startswith("save") else []
            unfinished = self._outcome and not (self._outcome.done and self._outcome.success)
            if name == "save" and self._recorder.take and unfinished:
                remarks.append("The simulator has not seen it succeed.")
            return self._answer(action, " ".join([done, *remarks]))

        self.create_service(Trigger, f"recorder/{name}", serve)

    def _save_success(self) -> Path:
        path = self._recorder.save("success")
        self._goals.advance()
        return path

    @property
    def _next_goal(self) -> Goal:
        """A policy's goal is not ours to choose. It comes with the start of its episode."""
        return {} if self._settings.source == "policy" else self._goals.next

    def _lacking_commands(self) -> list[str]:
        take = self._recorder.take
        if take is None or self._robot.action_source != "commands":
            return []
        return [
            f"It has no commands, so training will leave it out. {self._inbox.explain_silence(t)}"
            for t in self._robot.action_topics
            if t not in take.heard
        ]

    def _follow_command_types(self) -> None:
        """The config does not say their type. Within a take, a topic keeps the one it came in."""
        self._receive()
        take = self._recorder.take
        fixed = {*self._robot.state_topics, *(take.heard if take else ())}
        for name in set(self._robot.action_topics) - fixed:
            topic = command_topic(self, name)
            if topic is not None and topic.stored.type != self._stored[name].type:
                self._stored[name] = topic.stored
                self._inbox.add(name, topic.message_type, topic.depth, count_losses=True)
                self._health.set_steady(name, topic.stored.type == JOINT_STATE)

    def _answer(self, action: Callable[[], Path], done: str) -> Trigger.Response:
        try:
            response = Trigger.Response(success=True, message=f"{action()}\n{done}")
        except TfpError as error:
            response = Trigger.Response(success=False, message=str(error))
        self._publish_status()
        return response

    async def _on_start(self, _: Trigger.Request, __: Trigger.Response) -> Trigger.Response:
        self._receive()
        if self._health.silent(time.monotonic()):
            waited = Future()
            self._starts.append((time.monotonic() + self._settings.start_timeout_s, waited))
            await waited
        return self._answer(self._start, "Recording.")

    def _start(self) -> Path:
        if self._recorder.take is None and (silent := self._health.silent(time.monotonic())):
            raise TfpError("\n".join(map(self._inbox.explain_silence, silent)))
        path = self._recorder.start(self.get_clock().now().nanoseconds, self._next_goal)
        self._health.forget_incidents()
        self._describe_scene()
        return path

    def _tick(self) -> None:
        self._receive()
        now_s = time.monotonic()
        for deadline_s, waited in list(self._starts):
            if now_s >= deadline_s or not self._health.silent(now_s):
                self._starts.remove((deadline_s, waited))
                waited.set_result(None)
        if self._recorder.take is not None:
            self._recorder.watch(now_s)
            if self._recorder.take is None:
                self.get_logger().error(f"The take stopped: {self._recorder.problem}")

    def _receive(self) -> None:
        arrivals = self._inbox.drain()
        self._recorder.receive(arrivals)
        now_s = time.monotonic()
        take = self._recorder.take
        for arrival in arrivals:
            self._health.add(arrival, now_s)
            if arrival.topic == "sim/outcome":
                self._outcome = deserialize_message(arrival.data, SimOutcome)
                self._describe_scene()
            elif arrival.topic == "episode_events" and take is not None:
                _note_event(take, deserialize_message(arrival.data, EpisodeEvent))
            elif arrival.topic == "arm_status" and take is not None:
                status = deserialize_message(arrival.data, ArmStatus)
                taken_over = control_of(status) == "operator"
                note_control(take.takeovers, taken_over, stamp_ns(status.header.stamp))

    def _describe_scene(self) -> None:
        take = self._recorder.take
        outcome = self._outcome
        if take is None or outcome is None:
            return
        reset_ns = stamp_ns(outcome.reset_stamp)
        times = zip(outcome.event_names, outcome.event_times_s, strict=False)
        take.scene_events = {name: reset_ns + to_ns(time_s) for name, time_s in times}
        quantities = zip(outcome.quantity_names, outcome.quantities_s, strict=False)
        measured = {name: value if value == value else None for name, value in quantities}
        take.details.update(seed=outcome.seed, quantities_s=measured, reason=outcome.reason)
        if self._settings.source != "policy":  # what the scene judges by is what was asked for
            _note_goal(take, values_of(outcome))

    def _publish_status(self) -> None:
        recorder = self._recorder
        now_ns = self.get_clock().now().nanoseconds
        take = recorder.take
        reports = self._health.report(time.monotonic())
        problem = recorder.problem
        if take is not None:
            lost = take.writer.lost
            reports = [report._replace(lost=lost.get(report.topic, 0)) for report in reports]
            for report in reports:
                for kind, text in report.warnings.items():
                    if (report.topic, kind) not in take.warnings:
                        self.get_logger().warning(f"{report.topic}: {text}")
                    take.warnings[report.topic, kind] = text
            if take.writer.backlog > _BACKLOG_WARNING:
                problem = f"Writing is falling behind: its queue is {take.writer.backlog:.0%} full."
        values = {
            "state": recorder.state,
            "take": take.writer.path if take else "",
            "duration_s": f"{to_s(now_ns - take.started_ns) if take else 0:.2f}",
            "last_take": recorder.last or "",
            "discarded": recorder.discarded,
            "free_bytes": recorder.folder.free_bytes(),
            "problem": problem,
        }
        if goal := take.details.get("goal") if take else self._next_goal:
            values["goal"] = format_goal(goal)
        own = to_status(self.get_name(), problem or recorder.state, values, ok=not problem)
        self._diagnostics = DiagnosticArray(
            header=to_header(now_ns), status=[own, *stream_statuses(self.get_name(), reports)]
        )
        self._status.publish(self._diagnostics)

    def _every_second(self) -> None:
        self._inbox.refresh()
        self._shared_status.publish(self._diagnostics)

    def destroy_node(self) -> None:
        if self._recorder.take is not None:
            self._receive()
            self._recorder.interrupt("the recorder was stopped before the take was saved")
            self.get_logger().warning(f"Kept {self._recorder.last} as an incomplete take.")
        super().destroy_node()


def _note_goal(take: Take, values: Mapping[str, str]) -> None:
    with contextlib.suppress(TfpError):  # another node's text must not stop a recording
        if goal := parse_goal(values.get("goal", "")):
            take.details["goal"] = goal


def _note_event(take: Take, event: EpisodeEvent) -> None:
    if event.kind == EpisodeEvent.MARKER:
        take.markers_ns.append(stamp_ns(event.header.stamp))
    elif event.kind == EpisodeEvent.STARTED:
        take.details["episode_id"] = event.episode_id
        take.details["checkpoint"] = {p.key: p.value for p in event.values}.get("checkpoint", "")
        _note_goal(take, values_of(event))
        if event.detail:  # A goal may give other words than the task's.
            take.details["instruction"] = event.detail


def main() -> int:
    cv2.setNumThreads(1)
    return run_node(RecorderNode)


if __name__ == "__main__":
    sys.exit(main())
