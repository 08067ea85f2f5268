"""The console node: the operator's keys in, the state of the recording out."""

from __future__ import annotations

import functools
import math
import os
import shlex
import sys
import time
from typing import Any

import cv2
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.node import Node
from std_msgs.msg import String
from std_srvs.srv import SetBool, Trigger

from tfp_console.parameters import ConsoleParameters
from tfp_console.session import Call, Notice, SceneVerdict
from tfp_console.state import ConsoleState
from tfp_console.terminal_view.screen import draw
from tfp_console.terminal_view.terminal import Terminal
from tfp_core.arm import ARM_TOPIC, arm_from_json
from tfp_msgs.msg import ArmStatus, EpisodeEvent, SimOutcome
from tfp_msgs.srv import ResetSim
from tfp_ros import qos
from tfp_ros.convert import to_header
from tfp_ros.inbox import Inbox
from tfp_ros.keys import Keys
from tfp_ros.parameters import declare_parameters
from tfp_ros.process import run_node, steady_timer
from tfp_ros.status import (
    RECORDER_STATUS,
    TELEOP_BUTTONS,
    TELEOP_KEYS,
    TELEOP_STATUS,
    stream_reports,
    values_of,
)
from tfp_ros.streams import camera_type

_KEY_PERIOD_S = 0.02
_FRAME_PERIOD_S = 0.1
_SERVICES = {
    **{
        f"recorder/{name}": Trigger for name in ("start", "save", "save_failure", "discard", "undo")
    },
    "driver/stop": Trigger,
    "driver/home": Trigger,
    "driver/enable": SetBool,
    "sim/reset": ResetSim,
}
_STATES = {
    ARM_TOPIC: String,
    RECORDER_STATUS: DiagnosticArray,
    TELEOP_STATUS: DiagnosticArray,
    "arm_status": ArmStatus,
    "sim/outcome": SimOutcome,
}
# Where each service's node reports its state.
_STATE_OF = {"recorder": RECORDER_STATUS, "driver": "arm_status", "sim": "sim/outcome"}


class ConsoleNode(Node):
    """Without a terminal it prints its notices, and gamepad buttons and services still work."""

    def __init__(self) -> None:
        super().__init__("console")
        self._settings = declare_parameters(self, ConsoleParameters)
        self._state = ConsoleState(self._settings, self, self._print_without_terminal)
        self._heard: set[str] = set()
        self._alarmed = False

        self._services_by_name = {n: self.create_client(kind, n) for n, kind in _SERVICES.items()}
        self._jog_keys = self.create_publisher(String, TELEOP_KEYS, qos.RELIABLE)
        self._events = self.create_publisher(EpisodeEvent, "episode_events", qos.RELIABLE)
        self._inbox = Inbox(self)
        self._inbox.add(TELEOP_BUTTONS, String, 20)
        for topic, message_type in _STATES.items():
            self._inbox.add(topic, message_type, 10, latched=True)
        steady_timer(self, _KEY_PERIOD_S, self._listen)
        steady_timer(self, _FRAME_PERIOD_S, self._show)
        steady_timer(self, 1.0, self._inbox.refresh)

        self._keys = Keys()
        self._terminal: Terminal | None = None
        if self._keys.available:
            for camera in self._state.config.cameras:
                self._inbox.add(camera.topic, camera_type(camera), 1)
            self._terminal = Terminal(f"log, ROS_DOMAIN_ID={os.environ.get('ROS_DOMAIN_ID') or 0}")
        else:
            text = "No terminal, so no keys. Use a gamepad or the recorder's services."
            self._state.say(Notice(text))
        self._state.session.begin(time.monotonic())

    def call(self, call: Call) -> Any:
        client = self._services_by_name[call.service]
        # A server drops its reply to a client that it has not yet discovered. Its state arrives
        # only once it knows this node. A stop needs no reply.
        known = _STATE_OF[call.service.split("/")[0]] in self._heard
        if not (client.service_is_ready() and (known or call.service == "driver/stop")):
            return None
        return client.call_async(client.srv_type.Request(**call.request))

    def send_jog_key(self, key: str) -> None:
        self._jog_keys.publish(String(data=key))

    def mark(self) -> int:
        stamp_ns: int = self.get_clock().now().nanoseconds
        header = to_header(stamp_ns)
        self._events.publish(
            EpisodeEvent(header=header, kind=EpisodeEvent.MARKER, source=self.get_name())
        )
        return stamp_ns

    def _print_without_terminal(self, notice: Notice) -> None:
        if self._terminal is None:
            print(notice.text, flush=True)

    def _listen(self) -> None:
        now_s = time.monotonic()
        # Keys first: nothing may come between the stop key and the driver.
        keys = [key.lower() for key in self._keys.read()]
        if "space" in keys:
            self._state.act("stop", now_s)
            keys = []
        for topic, message in self._inbox.messages((*_STATES, TELEOP_BUTTONS)):
            self._hear(topic, message, now_s)
        for key in keys:
            self._state.press(key, now_s)
        self._state.step(now_s)

    def _hear(self, topic: str, message: Any, now_s: float) -> None:
        state = self._state
        self._heard.add(topic)
        if topic == TELEOP_BUTTONS:
            state.act(message.data, now_s)
        elif topic == RECORDER_STATUS:
            state.hear_recorder(values_of(message.status[0]), stream_reports(message), now_s)
        elif topic == TELEOP_STATUS:
            state.hear_teleop(values_of(message.status[0]), now_s)
        elif topic == ARM_TOPIC:
            arm, _ = arm_from_json(message.data)
            state.session.has_home = arm.home is not None
        elif topic == "arm_status":
            obstacle = values_of(message).get("not_ready", "")
            state.hear_arm(message.state, message.reason, obstacle, now_s)
        elif topic == "sim/outcome":
            measured = zip(message.quantity_names, message.quantities_s, strict=False)
            facts = [f"{name} {value:.2f} s" for name, value in measured if not math.isnan(value)]
            text = ", ".join([message.reason, *facts])
            state.session.scene = SceneVerdict(message.done, message.success, text)

    def _show(self) -> None:
        if self._terminal is None:
            return
        state = self._state
        if state.view != "none":
            for arrival in self._inbox.drain(camera.topic for camera in state.config.cameras):
                state.frames[arrival.topic] = arrival.data
        snapshot = state.snapshot(time.monotonic(), self.get_clock().now().nanoseconds)
        if snapshot.alarming and not self._alarmed:
            self._terminal.ring()
        self._alarmed = snapshot.alarming
        self._terminal.show(functools.partial(draw, snapshot))

    def destroy_node(self) -> None:
        # The driver is about to ask, on this terminal, whether to park the arm.
        self._keys.close()
        if self._terminal is not None:
            self._terminal.close()
        if count := len(self._state.folder.takes()):
            folder = shlex.quote(self._settings.output)
            print(f"Takes: {count}. Check them with: tfp inspect {folder}", flush=True)
        self._state.close()
        super().destroy_node()


def main() -> int:
    cv2.setNumThreads(1)
    return run_node(ConsoleNode)


if __name__ == "__main__":
    sys.exit(main())
