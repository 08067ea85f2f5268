"""The driver node: chunks and teleoperation in, guarded joint commands out."""

from __future__ import annotations

import contextlib
import copy
import termios
import time
import traceback
from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from pydantic import Field, create_model
from rclpy.exceptions import InvalidTopicNameException
from rclpy.node import Node
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import JointState
from std_msgs.msg import String
from std_srvs.srv import SetBool, Trigger

from tfp_core.arm import ARM_TOPIC, Arm, Urdf, arm_to_json
from tfp_core.config import Section
from tfp_core.errors import TfpError
from tfp_core.motion import Chunk, ChunkRefused
from tfp_core.motion.chunk import MAX_POINTS
from tfp_core.sensing.stamps import stamp_ns
from tfp_driver.control.controller import FAULT, LATCHED, OPERATOR, Controller
from tfp_driver.control.shutdown import Shutdown
from tfp_driver.links import simulated
from tfp_driver.links.base import Feedback, Link, Now, link_type
from tfp_driver.released import A1_TASK
from tfp_driver.reporting import Reporter
from tfp_driver.rig import Rig, load_arm_of, rig_for
from tfp_driver.rig.file import SIMULATED
from tfp_driver.rig.selection import simulated_arm
from tfp_driver.tasks import OWN_STATE_TOPIC
from tfp_msgs.msg import ActionChunk, ArmStatus, EpisodeEvent
from tfp_ros import qos
from tfp_ros.convert import to_joint_state
from tfp_ros.keys import Keys
from tfp_ros.parameters import declare_parameters
from tfp_ros.process import Spinner, run_node, steady_timer
from tfp_ros.streams import Stream

_STATUS_PERIOD_S = 0.1
_REPORTS_PER_DIAGNOSTIC = 10


class DriverParameters(Section):
    """The node also takes each of the rig's `guards`, with the rig's value as its default."""

    robot: Literal["sim", "real", "a1"] = Field("sim", description="The simulator, or a real arm.")
    rig: str = Field("", description="The rig file. Required for a real arm.")
    scene: str = Field(A1_TASK, description="In simulation, the scene whose arm and box to use.")
    rate_hz: float = Field(
        100.0, ge=100, le=500, description="Command rate. In simulation, one for each step."
    )


def _with_guard_parameters(node: Node, rig: Rig) -> Rig:
    fields: dict[str, Any] = {}
    kind = type(rig.guards)
    for name, field in kind.model_fields.items():
        field = copy.copy(field)
        field.default = getattr(rig.guards, name)
        fields[name] = (float, field)
    values = declare_parameters(node, create_model("RigGuards", __base__=kind, **fields))
    return rig.model_copy(update={"guards": kind(**values.model_dump())})


def to_chunk(message: ActionChunk) -> Chunk:
    """Convert without judging the values, which is the follower's job."""
    points = message.trajectory.points
    start_ns = stamp_ns(message.header.stamp)
    names = tuple(message.trajectory.joint_names)
    if len(points) > MAX_POINTS:
        raise ChunkRefused(f"it has {len(points)} points, but must have 1 to {MAX_POINTS}")
    if any(len(point.positions) != len(names) for point in points):
        raise ChunkRefused(f"each point needs a position for each of its {len(names)} joints")
    times_ns = np.array([start_ns + stamp_ns(p.time_from_start) for p in points], np.int64)
    positions = np.array([point.positions for point in points])
    return Chunk(start_ns, times_ns, names, positions, message.episode_id)


class DriverNode(Node):
    """Converts messages for a `Controller`, from the moment when the arm is known."""

    def __init__(self, name: str = Rig.node_name) -> None:
        super().__init__(name)
        self._settings = settings = declare_parameters(self, DriverParameters)
        rig = rig_for(settings.robot, settings.rig, settings.scene)
        self._rig = _with_guard_parameters(self, rig)
        self.started = False
        self.leaving = False
        self.error: Exception | None = None  # The first that was unexpected.
        self._published: Feedback | None = None
        self._summary: tuple[object, ...] = ()
        self._announced = ""
        self._reports = 0
        if settings.robot == "sim":
            self._start(simulated_arm(rig, settings.scene, settings.rig))
        elif self.get_parameter("use_sim_time").value:
            raise TfpError("A real arm runs on real time. Start the driver without use_sim_time.")
        elif not rig.arm.description_topic:
            self._start(load_arm_of(rig, settings.rig))

    def await_description(self, spinner: Spinner) -> None:
        """Start with the URDF that the robot publishes, unless a stop signal comes first."""
        topic = self._rig.arm.description_topic
        messages: list[String] = []
        try:
            self._description = self.create_subscription(
                String, topic, messages.append, qos.LATCHED
            )
        except InvalidTopicNameException as error:
            raise TfpError(f"{self._settings.rig}: arm.topic: {error}") from error
        self._announce(f"no URDF has come on {self._description.topic_name}; start the robot")
        spinner.until(lambda: bool(messages or spinner.interrupts))
        if messages:
            self._start(load_arm_of(self._rig, self._settings.rig, Urdf(messages[-1].data, topic)))

    def _start(self, arm: Arm) -> None:
        link = self._connect(arm)
        self.controller = Controller(self._rig, arm, link)
        # Feedback that went out where the link listens would come back as the arm's own.
        loops = self.resolve_topic_name("joint_states") in link.feedback_topics
        state_topic = OWN_STATE_TOPIC if loops else "joint_states"
        self._reporter = Reporter(self.controller, state_topic)

        self._states = self.create_publisher(JointState, state_topic, qos.RELIABLE)
        self._commands = self.create_publisher(JointState, "joint_commands", qos.RELIABLE)
        self._status = self.create_publisher(ArmStatus, "arm_status", qos.LATCHED)
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", qos.RELIABLE)
        self._arm = self.create_publisher(String, ARM_TOPIC, qos.LATCHED)
        self._arm.publish(String(data=arm_to_json(arm, self.controller.workspace)))
        self.create_subscription(EpisodeEvent, "episode_events", self._on_event, qos.RELIABLE)
        # Reliable where the sender is, because a lone chunk has no successor to make up for it.
        self._chunks = Stream(self, ActionChunk, "action_chunk", self._on_chunk, depth=10)
        self.create_subscription(JointState, "teleop_command", self._on_teleop, qos.BEST_EFFORT)
        self._serve(SetBool, "enable", self._enable)
        self._serve(Trigger, "stop", lambda _: self._stop("stopped by request"))
        self._serve(Trigger, "home", lambda _: self._go_to("home"))
        self._serve(Trigger, "park", lambda _: self._go_to("park"))
        self._serve(Trigger, "take_over", self._take_over)
        self._serve(Trigger, "hand_back", self._hand_back)
        steady_timer(self, _STATUS_PERIOD_S, self._report)
        if not link.simulated:
            steady_timer(self, 1 / self._settings.rate_hz, self._tick)
            if off := self._rig.guards_off(arm):
                effects = "; ".join(f"no {key}, so {effect}" for key, effect in off.items())
                self.get_logger().warning(f"Some guards are off. The rig has {effects}.")
        self.started = True

    def _connect(self, arm: Arm) -> Link:
        rig = self._rig
        if self._settings.robot != "sim":
            return link_type(rig.link).connect(self, rig, arm)
        if rig.link == SIMULATED:
            return simulated.SimulatedLink(self, rig, arm, self._tick)
        return simulated.SimulatedRos2ControlLink(self, rig, arm, self._tick)

    def now(self) -> Now:
        steady_ns = time.monotonic_ns()
        link = self.controller.link
        if link.simulated:
            # The feedback's stamp is /clock's value, and cannot arrive before or after it.
            simulated_ns = 0 if link.feedback is None else link.feedback.stamp_ns
            return Now(simulated_ns, steady_ns, simulated_ns)
        return Now(self.get_clock().now().nanoseconds, steady_ns, steady_ns)

    def break_down(self, error: Exception) -> None:
        """Brake after an unexpected error, and log the first."""
        self.controller.break_down(error)
        if self.error is None:
            self.error = error
            self.get_logger().error("".join(traceback.format_exception(error)))

    def _tick(self) -> None:
        # The brake needs the next tick, so no error is left to the executor.
        try:
            self._command()
        except Exception as error:  # noqa: BLE001
            self.break_down(error)

    def _command(self) -> None:
        now = self.now()
        names = self.controller.arm.joint_names
        command = self.controller.tick(now)
        feedback = self.controller.condition.feedback
        if feedback is not None and feedback is not self._published:
            self._published = feedback
            message = to_joint_state(feedback.stamp_ns, names, feedback.position)
            if feedback.velocity is not None:
                message.velocity = feedback.velocity.tolist()
            self._states.publish(message)
        if command is not None:
            self._commands.publish(to_joint_state(now.ros_ns, names, command))
        self._publish_changes()

    def _on_chunk(self, data: bytes) -> None:
        try:
            chunk = to_chunk(deserialize_message(data, ActionChunk))
            self._reporter.accepted += self.controller.submit(chunk, self.now())
        except ChunkRefused as error:
            self._reporter.refused += 1
            self._refuse(f"action_chunk refused: {error}")

    def _on_teleop(self, message: JointState) -> None:
        try:
            self.controller.teleoperate(
                stamp_ns(message.header.stamp), message.name, message.position, self.now()
            )
        except ChunkRefused as error:
            self._refuse(f"teleop_command refused: {error}")

    def _refuse(self, text: str) -> None:
        self._reporter.note_refusal(text, time.monotonic_ns())
        self.get_logger().warning(text, throttle_duration_sec=2.0)

    def _on_event(self, message: EpisodeEvent) -> None:
        if message.kind == EpisodeEvent.ENDED:
            self.controller.end_episode(message.episode_id)

    def _serve(self, kind: Any, name: str, act: Callable[[Any], str]) -> None:
        def respond(request: Any, response: Any) -> Any:
            try:
                response.message = act(request)
                response.success = True
            except TfpError as error:
                response.message = f"Cannot {name.replace('_', ' ')}: {error}."
            self._publish_changes()
            return response

        for prefix in {Rig.node_name, self._rig.node_name}:
            self.create_service(kind, f"{prefix}/{name}", respond)

    def _enable(self, request: SetBool.Request) -> str:
        if not request.data:
            return self._stop("disabled by request")
        self._require_staying()
        self.controller.enable(self.now())
        return "Enabled."

    def _stop(self, reason: str) -> str:
        self.controller.stop(reason)
        return "The arm holds its pose, and is locked until the next enable."

    def _go_to(self, destination: str) -> str:
        self._require_staying()
        seconds = self.controller.go_to(destination, self.now())
        return f"Started; it takes {seconds:.1f} s. arm_status leaves 'homing' on arrival."

    def _take_over(self, _: Trigger.Request) -> str:
        self.controller.take_over()
        return "The operator has the arm. The episode runs on."

    def _hand_back(self, _: Trigger.Request) -> str:
        self._require_staying()
        self.controller.hand_back(self.now())
        return "The policy has the arm."

    def _require_staying(self) -> None:
        if self.leaving:
            raise TfpError("the driver is shutting down")

    def _publish_changes(self, anyway: bool = False) -> None:
        control = self.controller
        summary: tuple[object, ...] = (
            control.state,
            control.source,
            control.reason,
            control.episode_id,
            control.pose,
        )
        # After a take-over, teleoperation waits for word that the arm has come to rest.
        summary += (control.control, control.control == OPERATOR and control.moving)
        if summary == self._summary and not anyway:
            return
        self._status.publish(self._reporter.status(self.now().ros_ns))
        if control.state == FAULT and summary != self._summary:
            self.get_logger().error(f"Fault, holding until the next enable: {control.reason}")
        elif control.reason.startswith(LATCHED) and summary != self._summary:
            self.get_logger().warning(f"Episode '{control.episode_id}': {control.reason}.")
        self._summary = summary

    def _report(self) -> None:
        now = self.now()
        control = self.controller
        if control.link.simulated:  # Its ticks stop when its feedback does.
            control.watch(now)
        self._publish_changes(anyway=True)
        self._reports += 1
        if self._reports % _REPORTS_PER_DIAGNOSTIC == 0:
            self._chunks.refresh()
            report = self._reporter.diagnostics(self.get_name(), now.ros_ns, now.steady_ns)
            self._diagnostics.publish(report)
            if not control.link.simulated and control.grant == 0:
                self._announce(control.condition.unfit or control.condition.not_ready)

    def _announce(self, obstacle: str) -> None:
        text = f"Waiting: {obstacle}." if obstacle else "The arm is ready, and locked."
        if text != self._announced:
            self._announced = text
            self.get_logger().info(text)

    def destroy_node(self) -> None:
        if self.started:
            self.controller.link.close()
        super().destroy_node()


def _spin(node: DriverNode, spinner: Spinner, done: Callable[[], bool]) -> None:
    """Spin until `done`. An error in any callback brakes the arm, and the ticks go on."""
    while True:
        try:
            spinner.executor.spin_once(timeout_sec=0.1)
            if done():
                return
        except Exception as error:  # noqa: BLE001
            node.break_down(error)


def drive(node: DriverNode, spinner: Spinner) -> int:
    """Run until a stop signal or an unexpected error, then bring the arm to rest."""
    if not node.started:
        node.await_description(spinner)
    if not node.started:
        return 0
    _spin(node, spinner, lambda: spinner.interrupts > 0 or node.error is not None)
    node.leaving = True
    with contextlib.ExitStack() as stack:
        keys = None
        if not node.controller.link.simulated and node.error is None:
            with contextlib.suppress(OSError, termios.error):  # the brake needs no terminal
                keys = stack.enter_context(contextlib.closing(Keys()))
        has_keys = keys is not None and keys.available
        shutdown = Shutdown(node.controller, node.now(), has_keys, node.get_logger().warning)

        def done() -> bool:
            signals = [spinner.signals.pop() for _ in range(len(spinner.signals))]
            return shutdown.done(node.now(), keys.read() if keys else [], signals)

        _spin(node, spinner, done)
    if isinstance(node.error, TfpError):
        raise node.error
    return 0 if node.error is None else 1


def main() -> int:
    return run_node(DriverNode, drive, events=True)


if __name__ == "__main__":
    raise SystemExit(main())
