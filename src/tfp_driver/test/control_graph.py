"""A ROS graph in the test's own process, with a mock arm in it."""

import contextlib
import itertools
import os
import time

import rclpy
from rclpy.executors import SingleThreadedExecutor

from tfp_core.arm import Urdf
from tfp_driver.commands.mock_arm import parse_controller
from tfp_driver.mock_arm_node import MockArmNode

PATIENCE_S = 120
_numbers = itertools.count()


class ControlGraph(contextlib.ExitStack):
    def __init__(self):
        super().__init__()
        self.namespace = f"/control_{os.getpid()}_{next(_numbers)}"
        self.context = rclpy.Context()
        rclpy.init(context=self.context)
        self.callback(self.context.try_shutdown)
        self.executor = SingleThreadedExecutor(context=self.context)
        self.node = rclpy.create_node("probe", namespace=self.namespace, context=self.context)
        self.callback(self.node.destroy_node)
        self.executor.add_node(self.node)

    def mock_arm(self, text, *controllers):
        """Its topics are in the graph's namespace, and its controllers as for `tfp mock-arm`."""
        urdf = Urdf(text)
        routes = [parse_controller(each, urdf) for each in controllers]
        mock = MockArmNode(urdf, routes, self.namespace, context=self.context)
        self.callback(mock.destroy_node)
        for node in (mock, *mock.controller_nodes):
            self.executor.add_node(node)
        return mock

    def until(self, condition):
        deadline_s = time.monotonic() + PATIENCE_S
        while not (result := condition()):
            assert time.monotonic() < deadline_s, "timed out"
            self.executor.spin_once(timeout_sec=0.02)
        return result
