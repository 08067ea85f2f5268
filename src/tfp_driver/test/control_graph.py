"""A ROS graph in the test's own process, with a mock arm in it."""

import contextlib
import itertools
import os
import signal
import subprocess
import time

import rclpy
from rclpy.executors import SingleThreadedExecutor
from std_srvs.srv import SetBool

from tfp_core.arm import Urdf
from tfp_driver.commands.mock_arm import parse_controller
from tfp_driver.mock_arm_node import MockArmNode

PATIENCE_S = 120
_numbers = itertools.count()


def kill_group(leader):
    if leader.returncode is None:
        os.killpg(leader.pid, signal.SIGKILL)
        leader.wait()


class ControlGraph(contextlib.ExitStack):
    def __init__(self, namespace=None):
        super().__init__()
        # Killed once the probe has gone, for the reason that driver_graph.Graph gives.
        self.peers = self.enter_context(contextlib.ExitStack())
        self.namespace = namespace or f"/control_{os.getpid()}_{next(_numbers)}"
        self.context = rclpy.Context()
        rclpy.init(context=self.context)
        self.callback(self.context.try_shutdown)
        self.executor = SingleThreadedExecutor(context=self.context)
        self.node = rclpy.create_node("probe", namespace=self.namespace, context=self.context)
        self.callback(self.node.destroy_node)
        self.executor.add_node(self.node)
        self._clients = {}

    def mock_arm(self, text, *controllers):
        """Its topics are in the graph's namespace, and its controllers as for `tfp mock-arm`."""
        urdf = Urdf(text)
        routes = [parse_controller(each, urdf) for each in controllers]
        mock = MockArmNode(urdf, routes, self.namespace, context=self.context)
        self.callback(mock.destroy_node)
        for node in (mock, *mock.controller_nodes):
            self.executor.add_node(node)
        return mock

    def start(self, *command, **options):
        """A process in a group of its own, all of which ends with the graph."""
        words = ["setpriv", "--pdeathsig", "KILL", *map(str, command)]
        process = subprocess.Popen(
            words, stdin=subprocess.DEVNULL, start_new_session=True, **options
        )
        self.peers.callback(kill_group, process)
        return process

    def listen(self, kind, topic, profile=100):
        """The list into which the topic's messages go."""
        messages = []
        self.node.create_subscription(kind, topic, messages.append, profile)
        return messages

    def call(self, kind, service, **fields):
        if service not in self._clients:
            self._clients[service] = self.node.create_client(kind, service)
        client = self._clients[service]
        self.until(client.service_is_ready)
        future = client.call_async(kind.Request(**fields))
        self.until(future.done)
        return future.result()

    def enable(self):
        self.until(lambda: self.call(SetBool, "driver/enable", data=True).success)

    def until(self, condition):
        deadline_s = time.monotonic() + PATIENCE_S
        while not (result := condition()):
            assert time.monotonic() < deadline_s, "timed out"
            self.executor.spin_once(timeout_sec=0.02)
        return result
