"""`ros2 run a1_driver driver`, which is tfp_driver's node under the A1's name."""

from __future__ import annotations

from a1_driver.rig import A1Rig
from tfp_driver.driver_node import DriverNode, drive
from tfp_ros.process import run_node


def driver() -> int:
    return run_node(lambda: DriverNode(A1Rig.node_name), drive, events=True)
