"""The policy node: a lifecycle node that serves `run_episode`."""

from __future__ import annotations

import math
import time
from dataclasses import dataclass
from typing import Any, cast

from rcl_interfaces.msg import SetParametersResult
from rclpy.action import CancelResponse, GoalResponse
from rclpy.action.server import ServerGoalHandle
from rclpy.lifecycle import LifecycleNode, LifecycleState, TransitionCallbackReturn
from rclpy.parameter import Parameter

from tfp_core.allocator import reuse_large_buffers
from tfp_core.checkpoint import Checkpoint
from tfp_core.config import TaskConfig, load_config
from tfp_core.errors import TfpError, printable
from tfp_core.runner import Runner
from tfp_core.runtimes import Runtime, make_runtime
from tfp_msgs.action import RunEpisode
from tfp_msgs.msg import ArmStatus
from tfp_policy.deferred_action import DeferredActionServer, Finish
from tfp_policy.goal import Goal, requested_values
from tfp_policy.inputs import Inputs
from tfp_policy.live.inference_thread import InferenceThread
from tfp_policy.live.watch import Ending
from tfp_policy.outputs import Outputs
from tfp_policy.policy_parameters import PolicyParameters
from tfp_policy.surroundings import Surroundings
from tfp_policy.synchronizer import ApproximateTimePairing
from tfp_ros import qos
from tfp_ros.inference import load_live_checkpoint
from tfp_ros.parameters import declare_parameters, read_parameters
from tfp_ros.process import Spinner, run_node, steady_timer
from tfp_ros.wiring import wire

_CHECK_PERIOD_S = 0.05
_HEALTH_PERIOD_S = 1.0
_FAREWELL_S = 0.3  # for the last result and event to reach the client and the driver
_COMPLAIN_AFTER_S = 3.0
_COMPLAIN_EVERY_S = 15.0


@dataclass(frozen=True)
class _Loaded:
    """What configuring makes, and cleaning up drops."""

    checkpoint: Checkpoint
    config: TaskConfig
    runtime: Runtime
    thread: InferenceThread
    inputs: Inputs


def _warm_runtime(checkpoint: Checkpoint, settings: PolicyParameters) -> Runtime:
    runtime = make_runtime(
        checkpoint, settings.runtime, settings.device, settings.threads, settings.server_timeout_s
    )
    Runner(checkpoint, runtime=runtime).warm_up()
    return runtime


class PolicyNode(LifecycleNode):
    """Configuring loads and warms up the checkpoint. While active, the node accepts goals."""

    def __init__(self, **options: Any) -> None:
        super().__init__("policy", **options)
        self._settings = declare_parameters(self, PolicyParameters, read_only=False)
        self.add_on_set_parameters_callback(self._allow_change)
        self._outputs = Outputs(self)
        self._loaded: _Loaded | None = None
        self._server: DeferredActionServer | None = None
        self._goal: Goal | None = None
        self._arm: ArmStatus | None = None
        self._surroundings = Surroundings(self, self._outputs)
        self._active = False
        self._failure = ""
        self._healthy_s = self._complained_s = -math.inf
        self._newest_ns = 0
        self.create_subscription(ArmStatus, "arm_status", self._hear_driver, qos.LATCHED)
        steady_timer(self, _CHECK_PERIOD_S, self._check_goal)
        steady_timer(self, _HEALTH_PERIOD_S, self._check_health)
        if self._settings.activate_on_start:
            if self.trigger_configure() != TransitionCallbackReturn.SUCCESS:
                raise TfpError(self._failure or "The policy node could not be configured.")
            self.trigger_activate()

    def _allow_change(self, changes: list[Parameter]) -> SetParametersResult:
        ours = any(change.name in PolicyParameters.model_fields for change in changes)
        if ours and self._loaded is not None:
            return SetParametersResult(successful=False, reason="Deactivate and clean up first.")
        return SetParametersResult(successful=True)

    def _load(self) -> _Loaded:
        given = read_parameters(self, PolicyParameters)
        source = given.source(given.checkpoint)
        settings = self._settings = given.model_copy(update={"checkpoint": source})
        checkpoint = load_live_checkpoint(source)
        config = checkpoint.info.config
        if settings.task:
            config = wire(config, load_config(settings.task))
        pairing = ApproximateTimePairing if settings.synchronizer == "message_filters" else None
        thread = InferenceThread()
        try:
            runtime = thread.submit(lambda: _warm_runtime(checkpoint, settings)).result()
            return _Loaded(checkpoint, config, runtime, thread, Inputs(self, config, pairing))
        except BaseException:
            thread.close()
            raise

    def on_configure(self, state: LifecycleState) -> TransitionCallbackReturn:
        try:
            self._loaded = self._load()
        except Exception as error:  # noqa: BLE001, since rclpy would swallow it without a word
            self._failure = str(error) if isinstance(error, TfpError) else repr(error)
            if self.executor is not None:  # at start-up, the process reports it as it exits
                self.get_logger().error(self._failure)
            return TransitionCallbackReturn.FAILURE
        if self._server is not None:
            self._server.destroy()
        self._server = DeferredActionServer(
            self,
            RunEpisode,
            self._settings.action_name,
            self._begin,
            goal_callback=self._consider,
            cancel_callback=lambda _: CancelResponse.ACCEPT,
        )
        return TransitionCallbackReturn.SUCCESS

    def on_activate(self, state: LifecycleState) -> TransitionCallbackReturn:
        self._active = True
        self._healthy_s = time.monotonic()
        if self._loaded is not None:
            self.get_logger().info(
                f"Ready: {self._settings.checkpoint}, {self._loaded.runtime.name}."
            )
        return super().on_activate(state)

    def on_deactivate(self, state: LifecycleState) -> TransitionCallbackReturn:
        self.stop("The policy node was deactivated.")
        return super().on_deactivate(state)

    def on_cleanup(self, state: LifecycleState) -> TransitionCallbackReturn:
        if self._loaded is not None:
            self._loaded.inputs.close()
            self._loaded.thread.close()
        self._loaded = None
        return super().on_cleanup(state)

    def on_shutdown(self, state: LifecycleState) -> TransitionCallbackReturn:
        self.stop("The policy node was shut down.")
        return self.on_cleanup(state)

    @property
    def busy(self) -> bool:
        return self._goal is not None and not self._goal.ended

    def stop(self, why: str) -> None:
        """Refuse further goals, and end the running one."""
        self._active = False
        if self._goal is not None:
            self._goal.end(Ending(RunEpisode.Result.DEACTIVATED, why))

    def _refusal(self, request: RunEpisode.Goal) -> str | None:
        if not self._active or self._loaded is None:
            return "The node is not active."
        if self.busy:
            return "An episode is running. Cancel it first."
        if not 0 <= request.max_duration_s < math.inf:
            return f"max_duration_s is {request.max_duration_s}. Give a duration, or 0."
        info = self._loaded.checkpoint.info
        if request.options and not info.config.goals:
            key = printable(request.options[0].key)
            return f"There is no option '{key}'. The checkpoint's task has no goals."
        try:
            info.check_goal(requested_values(request))
        except TfpError as error:
            return str(error)
        around = self._surroundings
        settings = self._settings
        if not around.has_driver:
            self._arm = None  # or a simulator that has exited would vouch for what came after it
        if request.episode_id and self._arm and self._arm.episode_id == request.episode_id:
            return (
                f"The driver has already followed an episode '{printable(request.episode_id)}', "
                "and would refuse its chunks. Give a new episode_id, or none."
            )
        return around.refuse_rivals(settings.action_name) or around.refuse_checkpoint(
            self._loaded.checkpoint.info, settings.allow_simulated_checkpoint, self._arm
        )

    def _consider(self, request: RunEpisode.Goal) -> GoalResponse:
        if refusal := self._refusal(request):
            self.get_logger().error(f"Goal refused: {refusal}")
            return GoalResponse.REJECT
        return GoalResponse.ACCEPT

    def _begin(self, handle: ServerGoalHandle, finish: Finish) -> None:
        # This follows `_consider` within one callback, so nothing can have changed since.
        loaded = cast(_Loaded, self._loaded)
        settings = self._settings
        runner = Runner(
            loaded.checkpoint, settings.seed, settings.clock_scale, runtime=loaded.runtime
        )
        self._goal = Goal(
            self,
            handle,
            finish,
            runner,
            loaded.thread,
            loaded.inputs,
            self._outputs,
            self._surroundings,
            self._arm,
            settings,
            loaded.config.max_duration_s,
        )

    def _check_goal(self) -> None:
        if self._goal is not None and self.busy:
            self._goal.check()

    def _hear_driver(self, status: ArmStatus) -> None:
        self._arm = status
        if self._goal is not None and self.busy:
            self._goal.hear_driver(status)

    def _check_health(self) -> None:
        """Name what keeps observations from arriving, with or without an episode."""
        if self._loaded is None:
            return
        # One that had not been discovered when the goal came may have answered the client.
        rivals = self._surroundings.refuse_rivals(self._settings.action_name)
        if rivals and self._goal is not None:
            self._goal.end(Ending(RunEpisode.Result.DEACTIVATED, rivals))
        inputs = self._loaded.inputs
        steady_s = time.monotonic()
        inputs.refresh()
        newest = inputs.feed.newest()
        if newest is not None and newest.stamp_ns != self._newest_ns:
            self._newest_ns = newest.stamp_ns
            self._healthy_s = steady_s
        problems = inputs.explain() if steady_s - self._healthy_s > _COMPLAIN_AFTER_S else []
        if problems and self._active and steady_s - self._complained_s > _COMPLAIN_EVERY_S:
            self._complained_s = steady_s
            self.get_logger().warning("No observations. " + " ".join(problems))
        if problems and not self.busy:
            inputs.renew_feed()  # or a rewound bag's stamps would count as backward for ever
        latest = self._goal.latest if self._goal and self.busy else None
        figures = ("episode_id", "dt_s", "latency_s", "inference_s") if latest else ()
        self._outputs.diagnostics(problems, {name: getattr(latest, name) for name in figures})


def _serve(node: PolicyNode, spinner: Spinner) -> int:
    spinner.until_interrupted()
    deadline_s = time.monotonic() + (_FAREWELL_S if node.busy else 0.0)
    node.stop("The policy node is exiting.")
    spinner.until(lambda: time.monotonic() >= deadline_s)
    return 0


def main() -> int:
    reuse_large_buffers()
    return run_node(PolicyNode, _serve, events=True)
