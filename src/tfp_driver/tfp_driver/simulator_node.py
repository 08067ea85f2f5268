"""The simulator node: a MuJoCo scene with /clock, cameras and a verdict."""

from __future__ import annotations

import math
import time
from collections import deque

from rclpy.node import Node
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CompressedImage, Image, JointState
from trajectory_msgs.msg import JointTrajectory

from tfp_core.bags.encode import encode_compressed, encode_image
from tfp_core.config.goals import format_goal, read_goal
from tfp_core.errors import TfpError, suggest
from tfp_core.sensing.stamps import NS_PER_S, stamp_ns, to_ns
from tfp_driver.simulation import FEEDBACK_TOPIC, TARGET_TOPIC, TRAJECTORY_TOPIC
from tfp_driver.simulation.load import busy_cores
from tfp_driver.simulation.pacing import Pacer
from tfp_driver.simulation.parameters import SimulatorParameters
from tfp_driver.simulation.views import Views
from tfp_driver.simulation.world import STEP_S, World
from tfp_msgs.msg import SimOutcome
from tfp_msgs.srv import ResetSim
from tfp_ros import qos
from tfp_ros.convert import to_header, to_joint_state, to_key_values, to_time
from tfp_ros.parameters import declare_parameters
from tfp_ros.process import Spinner, run_node
from tfp_sim.scenes import Outcome


class SimulatorNode(Node):
    """Steps a `World` and publishes it.

    A step waits for the driver's answer to the last one, as a real arm's servos never miss their
    controller just because a computer is busy. It never waits for the policy.
    """

    def __init__(self) -> None:
        super().__init__("simulator")
        self._settings = settings = declare_parameters(self, SimulatorParameters)
        self._world = World(settings, self._log_refusal)
        self._pacer = Pacer(STEP_S, settings.speed, time.monotonic())
        self._outcome: Outcome | None = None
        self._answered_ns: int | None = None  # None while no driver keeps up.
        self._frames: deque[tuple[int, str, bytes]] = deque()  # when due, camera and message

        self._time = self.create_publisher(Clock, "/clock", qos.RELIABLE)
        self._joints = self.create_publisher(JointState, FEEDBACK_TOPIC, qos.RELIABLE)
        self._outcomes = self.create_publisher(SimOutcome, "sim/outcome", qos.LATCHED)
        self._formats = dict(zip(settings.cameras, settings.camera_formats, strict=True))
        self._cameras = {
            name: self.create_publisher(
                Image if self._formats[name] == "raw" else CompressedImage, topic, qos.RELIABLE
            )
            for name, topic in zip(settings.cameras, settings.camera_topics, strict=True)
        }
        self._views = Views(self, self._world.scene, settings.cameras)
        self.create_subscription(JointState, TARGET_TOPIC, self._on_targets, qos.RELIABLE)
        self.create_subscription(
            JointTrajectory, TRAJECTORY_TOPIC, self._on_trajectory, qos.RELIABLE
        )
        self.create_service(ResetSim, "sim/reset", self._reset)

    def run(self, spinner: Spinner) -> int:
        with busy_cores(self._settings.busy_cores):
            self._step_until_interrupted(spinner)
        return 0

    def _step_until_interrupted(self, spinner: Spinner) -> None:
        while not spinner.interrupts:
            self._step()
            give_up_s = time.monotonic() + self._settings.driver_wait_s
            while not spinner.interrupts:
                awaited = self._answered_ns is not None and self._answered_ns < self._world.now_ns
                until_s = max(self._pacer.due_s, give_up_s) if awaited else self._pacer.due_s
                wait_s = until_s - time.monotonic()
                if wait_s <= 0 and self._answered_ns is not None and not awaited:
                    break
                spinner.executor.spin_once(timeout_sec=min(max(wait_s, 0), 0.1))
                if wait_s <= 0:
                    if awaited:
                        self._answered_ns = None
                    break

    def _step(self) -> None:
        world = self._world
        scene = world.scene
        self._pacer.note_step(time.monotonic())
        cameras = world.step()
        self._time.publish(Clock(clock=to_time(world.now_ns)))
        joints = to_joint_state(world.now_ns, scene.arm.joint_names, scene.joint_positions())
        joints.header.frame_id = world.scene_id
        joints.velocity = scene.joint_velocities().tolist()
        self._joints.publish(joints)
        for name in cameras:
            if self._cameras[name].get_subscription_count() == 0:
                continue  # Rendering is most of this node's work.
            rgb = scene.render(name)
            frame = (
                encode_image(world.now_ns, rgb, name)
                if self._formats[name] == "raw"
                else encode_compressed(world.now_ns, rgb, "png")
            )
            self._frames.append((world.now_ns + to_ns(self._settings.frame_delay_s), name, frame))
        while self._frames and self._frames[0][0] <= world.now_ns:
            _, name, frame = self._frames.popleft()
            self._cameras[name].publish(frame)
        self._views.publish(world.now_ns, time.monotonic())
        outcome = scene.outcome()
        # Once a second too, for the real-time factor.
        if outcome != self._outcome or (not outcome.done and world.now_ns % NS_PER_S == 0):
            self._publish_outcome(outcome)

    def _publish_outcome(self, outcome: Outcome) -> None:
        self._outcome = outcome
        world = self._world
        quantities = outcome.quantities
        values = {
            "real_time_factor": f"{self._pacer.real_time_factor:.3f}",
            "lost": outcome.lost,
            **({"goal": format_goal(world.goal)} if world.goal else {}),
            **{f"span.{name}": " ".join(ends) for name, ends in outcome.spans.items()},
        }
        self._outcomes.publish(
            SimOutcome(
                header=to_header(world.now_ns),
                seed=world.seed,
                reset_stamp=to_time(world.reset_ns),
                done=bool(outcome.done),
                success=bool(outcome.success),
                reason=outcome.reason,
                event_names=list(outcome.events),
                event_times_s=[
                    world.waited_s + float(time_s) for time_s in outcome.events.values()
                ],
                quantity_names=list(quantities),
                quantities_s=[math.nan if q is None else float(q) for q in quantities.values()],
                values=to_key_values(values),
            )
        )

    def _on_targets(self, message: JointState) -> None:
        if self._world.command(message.header.frame_id, message.position):
            self._answered_ns = stamp_ns(message.header.stamp)

    def _on_trajectory(self, message: JointTrajectory) -> None:
        self._answered_ns = stamp_ns(message.header.stamp)
        message.header.stamp = to_time(0)  # As a real controller gets it: "start on arrival".
        self._world.follow(message.header.frame_id, message)

    def _log_refusal(self, text: str) -> None:
        self.get_logger().error(text, throttle_duration_sec=1.0)

    def _reset(self, request: ResetSim.Request, response: ResetSim.Response) -> ResetSim.Response:
        try:
            names = self._world.goal_names
            for pair in request.options:
                if pair.key not in names:
                    remedy = suggest(pair.key, names) if names else "Give none."
                    raise TfpError(f"sim/reset has no option '{pair.key}'. {remedy}")
            self._world.reset(request.seed, read_goal((p.key, p.value) for p in request.options))
        except TfpError as error:
            response.message = str(error)
            return response
        self._frames.clear()
        self._pacer.restart(time.monotonic())
        self._publish_outcome(self._world.scene.outcome())
        response.success = True
        response.stamp = to_time(self._world.reset_ns)
        # Ahead of the reply, so that the driver has the new pose before anyone can enable it.
        self._step()
        return response

    def destroy_node(self) -> None:
        self._views.close()
        self._world.scene.close()
        super().destroy_node()


def main() -> int:
    return run_node(SimulatorNode, SimulatorNode.run, events=True)


if __name__ == "__main__":
    raise SystemExit(main())
