"""Hold a jog key in the console's page, lose the page, and time how long the target still moves.

The time runs from just before the loss is caused to the arrival of the last `teleop_command` that
differs from the one before. The arm then still brakes, within the driver's limits.
"""

from __future__ import annotations

import contextlib
import os
import tempfile
import threading
import time
from itertools import pairwise
from typing import Annotated

import psutil
import rclpy
import typer
from console_page import RECORD, describe_load, opened, served
from playwright.sync_api import Page
from sensor_msgs.msg import JointState

from tfp_ros import qos
from tfp_ros.environment import isolated_environment

LIMIT_S = 0.3
LOSSES = ("release", "focus", "tab", "connection")


class Targets:
    def __init__(self) -> None:
        self._heard: list[tuple[float, list[float]]] = []
        self.node = rclpy.create_node("console_stop")
        self.node.create_subscription(JointState, "teleop_command", self._hear, qos.RELIABLE)

    def _hear(self, command: JointState) -> None:
        self._heard.append((time.monotonic(), list(command.position)))

    def last_moved_s(self) -> float:
        """Waits until teleoperation has let go. It does so with the arm's own pose: no jog."""
        while time.monotonic() - self._heard[-1][0] < 0.5:
            time.sleep(0.1)
        pairs = pairwise(self._heard[:-1])
        return max(heard_s for (_, before), (heard_s, target) in pairs if target != before)


def time_a_loss(page: Page, loss: str, key: str, targets: Targets) -> float:
    page.get_by_text("Press a jog key").wait_for()
    debugger = page.context.new_cdp_session(page)
    debugger.send("Debugger.enable")
    page.keyboard.down(key)
    page.get_by_text("Driving", exact=True).wait_for()
    time.sleep(0.3)
    began_s = time.monotonic()
    if loss == "release":
        page.keyboard.up(key)
    elif loss == "focus":
        page.evaluate("window.dispatchEvent(new Event('blur'))")
    elif loss == "tab":
        page.close()
    else:
        debugger.send("Debugger.pause")  # the socket stays open and falls silent
    took_s = targets.last_moved_s() - began_s
    page.close()
    return took_s


def main(repeats: Annotated[int, typer.Option(min=1, help="Of each kind of loss.")] = 5) -> None:
    """Exits with status 1 if the target ever moved for longer than 0.3 s."""
    with contextlib.ExitStack() as stack:
        output = stack.enter_context(tempfile.TemporaryDirectory(prefix="tfp-stop-"))
        pid, url = stack.enter_context(served([*RECORD, f"output:={output}", "seed:=1"]))
        domain = psutil.Process(pid).children()[0].environ()["ROS_DOMAIN_ID"]
        os.environ.update(isolated_environment(int(domain)))
        rclpy.init()
        targets = Targets()
        threading.Thread(target=rclpy.spin, args=[targets.node], daemon=True).start()
        context = stack.enter_context(opened("about:blank")).context
        longest_s = 0.0
        for loss in LOSSES:
            times_s = []
            for repeat in range(repeats):
                page = context.new_page()
                page.goto(url)
                times_s.append(time_a_loss(page, loss, "ad"[repeat % 2], targets))
            print(f"{loss:<11} {' '.join(f'{1000 * time_s:4.0f}' for time_s in times_s)} ms")
            longest_s = max(longest_s, *times_s)
    print(f"Longest: {1000 * longest_s:.0f} ms. {describe_load()}")
    raise typer.Exit(int(longest_s > LIMIT_S))


if __name__ == "__main__":
    typer.run(main)
