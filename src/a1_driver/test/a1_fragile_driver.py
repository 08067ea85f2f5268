"""The clocked driver, with a bug in its callback for episode events."""

from a1_clocked_driver import ClockedDriver
from tfp_driver.driver_node import drive
from tfp_ros.process import run_node


class FragileDriver(ClockedDriver):
    def _on_event(self, message):
        raise ZeroDivisionError("nobody foresaw this")


def main():
    """Succeeds if the driver fails, since the tests take any other status for a crash."""
    return int(run_node(FragileDriver, drive, events=True) != 1)
