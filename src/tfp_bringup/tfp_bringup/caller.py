"""Blocking calls into the graph that Ctrl-C interrupts, so that a node can read as a script."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

from rclpy.action import ActionClient
from rclpy.client import Client
from rclpy.node import Node
from rclpy.task import Future
from std_srvs.srv import Trigger

from tfp_core.errors import TfpError
from tfp_msgs.action import RunEpisode
from tfp_ros.process import Spinner


class Interrupted(Exception):
    """The operator pressed Ctrl-C."""


class Refused(TfpError):
    """A service answered no."""


def say(text: str) -> None:
    print(text, flush=True)


class Caller:
    """Keeps spinning its node while it waits."""

    def __init__(self, node: Node, spinner: Spinner, timeout_s: float) -> None:
        self.node = node
        self._spinner = spinner
        self._timeout_s = timeout_s
        self._clients: dict[str, Client] = {}

    def wait(
        self, condition: Callable[[], object], what: str | None = None, poll_s: float = 0.1
    ) -> None:
        """Spin until `condition` holds. With `what`, for the time-out at most, then name it."""
        deadline_s = time.monotonic() + self._timeout_s
        while not condition():
            if self._spinner.interrupts:
                raise Interrupted
            if what is not None and time.monotonic() > deadline_s:
                raise TfpError(
                    f"Waited {self._timeout_s:g} s for {what}. Look for an error from that node."
                )
            self._spinner.executor.spin_once(timeout_sec=poll_s)

    def result(self, future: Future, what: str) -> Any:
        self.wait(future.done, what)
        return future.result()

    def client(self, name: str, service: Any = Trigger) -> Client:
        """Make clients early: a server drops its reply to one that it has not yet discovered."""
        if name not in self._clients:
            self._clients[name] = self.node.create_client(service, name)
        return self._clients[name]

    def call(self, name: str, service: Any = Trigger, **request: Any) -> Any:
        """Call a service whose response has `success` and `message`."""
        client = self.client(name, service)
        self.wait(client.service_is_ready, f"the service {name}")
        response = self.result(client.call_async(service.Request(**request)), f"{name} to answer")
        if not response.success:
            raise Refused(f"{name}: {response.message}")
        return response

    def run_episode(
        self,
        policy: ActionClient,
        goal: RunEpisode.Goal,
        finished: Callable[[], object],
        poll_s: float = 0.1,
    ) -> RunEpisode.Result:
        """Send a goal, and cancel it when `finished` holds, unless it ends by itself first."""
        sent = policy.send_goal_async(goal)
        handle = self.result(sent, "the policy to take its goal")
        if not handle.accepted:
            raise Refused("The policy refused the goal. Its log says why.")
        ended = handle.get_result_async()
        try:
            self.wait(
                lambda: ended.done() or finished() or not policy.server_is_ready(), poll_s=poll_s
            )
        finally:
            if not ended.done():
                handle.cancel_goal_async()
        return self.result(ended, "the policy to end its episode").result
