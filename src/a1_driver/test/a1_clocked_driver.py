"""The driver node with a vendor link, on the bench's /clock in place of the computer's clocks."""

import time

from rosgraph_msgs.msg import Clock

from tfp_core.sensing.stamps import stamp_ns
from tfp_driver.driver_node import DriverNode
from tfp_driver.links.base import Now
from tfp_ros.process import run_node


class ClockedDriver(DriverNode):
    def __init__(self):
        super().__init__("a1_driver")
        self.bench_ns = 0
        self.create_subscription(Clock, "/clock", self.on_clock, 1)

    def on_clock(self, message):
        self.bench_ns = stamp_ns(message.clock)

    def now(self):
        return Now(self.bench_ns, time.monotonic_ns(), self.bench_ns)


def main():
    return run_node(ClockedDriver, events=True)
