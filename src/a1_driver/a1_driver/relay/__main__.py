"""Relay between TFP's driver and Galaxea's ROS 1 driver. It holds the arm if TFP goes away."""

from __future__ import annotations

import argparse
import contextlib
import importlib
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from . import names
from .bridge import Bridge
from .gate import GateSettings
from .server import Server

_PERIOD_S = 0.01


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("--socket", type=Path, default=names.SOCKET, help="the rig's ros1.socket")
    parser.add_argument(
        "--lease", type=float, default=0.5, help="seconds without a command until the hold latches"
    )
    for key, topic in names.TOPICS.items():
        parser.add_argument("--" + key.replace("_", "-"), default=topic, help="ROS 1 topic")
    arguments = parser.parse_args([word for word in sys.argv[1:] if ":=" not in word])
    if not 0.02 <= arguments.lease <= 20:
        parser.error("--lease must be 0.02 to 20 seconds, not milliseconds")
    return arguments


class Relay:
    """The ROS 1 node. rospy calls back on many threads, so one lock guards the bridge."""

    def __init__(self, arguments: argparse.Namespace) -> None:
        modules = ("rospy", "sensor_msgs.msg", "signal_arm.msg")
        self._rospy, sensor, vendor = map(importlib.import_module, modules)
        self._topics = vars(arguments)
        self._lock = threading.Lock()
        self._bridge = bridge = Bridge(GateSettings(), arguments.lease, self._publish)
        self._server = Server(arguments.socket, bridge)
        # Under one name, the master replaces a relay that was killed instead of listing both.
        self._rospy.init_node("tfp_a1_relay")
        self._publishers = {
            key: self._rospy.Publisher(self._topics[key], kind, queue_size=1, tcp_nodelay=True)
            for key, kind in (
                ("tracker_target", sensor.JointState),
                ("arm_command", vendor.arm_control),
                ("gripper_command", vendor.gripper_position_control),
            )
        }
        self._subscribe("joint_states", sensor.JointState, self._on_joint_states)
        self._subscribe("gripper_stroke", sensor.JointState, bridge.on_gripper_stroke)
        self._subscribe("arm_status", vendor.status_stamped, bridge.on_arm_status)
        self._subscribe("tracker_output", vendor.arm_control, bridge.on_tracker_output)

    def _subscribe(self, key: str, kind: type, handle: Callable[[Any, float], None]) -> None:
        def locked(message: Any) -> None:
            with self._lock:
                handle(message, time.monotonic())

        self._rospy.Subscriber(self._topics[key], kind, locked, queue_size=1, tcp_nodelay=True)

    def _on_joint_states(self, message: Any, now_s: float) -> None:
        self._bridge.on_joint_states(message, message.header.stamp.to_nsec(), now_s)

    def _publish(self, key: str, fields: dict[str, Any]) -> None:
        message = self._publishers[key].data_class(**fields)
        message.header.stamp = self._rospy.Time.now()
        with contextlib.suppress(self._rospy.ROSException):  # topics close at shutdown
            self._publishers[key].publish(message)

    def _look_for_rivals(self) -> None:
        try:
            publishers = dict(self._rospy.get_master().getSystemState()[2][0])
        except OSError:  # Connections that are already made outlive the master.
            return
        nodes = publishers.get(self._rospy.resolve_name(self._topics["arm_command"]), [])
        rivals = [node for node in nodes if node != self._rospy.get_name()]
        with self._lock:
            self._bridge.note_rivals(rivals)

    def _watch_graph(self) -> None:
        while not self._rospy.is_shutdown():
            time.sleep(1)
            self._look_for_rivals()

    def run(self) -> None:
        self._look_for_rivals()
        threading.Thread(target=self._watch_graph, daemon=True).start()
        print(f"Relay ready on {self._topics['socket']}", flush=True)
        problem = ""
        due_s = time.monotonic()
        try:
            while not self._rospy.is_shutdown():
                with self._lock:
                    self._server.tick(time.monotonic())
                    previous = problem
                    problem = self._bridge.gate.problem
                if problem and problem != previous:
                    self._rospy.logwarn("Taking no targets until the next enable: %s", problem)
                due_s = max(due_s + _PERIOD_S, time.monotonic())
                time.sleep(max(due_s - time.monotonic(), 0))
        finally:
            self._server.close()


def main() -> int:
    arguments = _arguments()
    try:
        relay = Relay(arguments)
    except ImportError as error:
        print(f"Error: {error}. Source the A1 SDK's install/setup.bash first.", file=sys.stderr)
        return 2
    except OSError as error:
        print(f"Error: {arguments.socket}: {error}. Choose another --socket.", file=sys.stderr)
        return 2
    relay.run()
    return 0


if __name__ == "__main__":
    sys.exit(main())
