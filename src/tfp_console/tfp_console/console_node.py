"""The console node: the operator's keys and clicks in, the state of the graph out."""

from __future__ import annotations

import functools
import math
import os
import shlex
import sys
import time
from typing import TYPE_CHECKING, Any

import cv2
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.node import Node
from sensor_msgs.msg import Image, Joy
from std_msgs.msg import String
from std_srvs.srv import SetBool, Trigger

from tfp_console.browser_view.requests import Drive, Press
from tfp_console.parameters import ConsoleParameters
from tfp_console.readings import Plan, Query, SceneVerdict
from tfp_console.session import Call, Notice
from tfp_console.snapshot import Snapshot
from tfp_console.state import ConsoleState
from tfp_console.terminal_view.screen import draw
from tfp_console.terminal_view.terminal import Terminal
from tfp_core.arm import ARM_TOPIC, arm_from_json
from tfp_core.config.goals import parse_goal
from tfp_core.sensing.stamps import stamp_ns, to_ns, to_s
from tfp_core.web import require_nicegui
from tfp_msgs.msg import ActionChunk, ArmStatus, EpisodeEvent, MemoryState, SimOutcome
from tfp_msgs.srv import ResetSim
from tfp_ros import qos
from tfp_ros.convert import to_header, to_key_values
from tfp_ros.inbox import Inbox
from tfp_ros.keys import Keys
from tfp_ros.parameters import declare_parameters
from tfp_ros.process import run_node, steady_timer
from tfp_ros.status import (
    RECORDER_STATUS,
    TELEOP_BUTTONS,
    TELEOP_HELD,
    TELEOP_KEYS,
    TELEOP_PAD,
    TELEOP_STATUS,
    control_of,
    sim_view_topic,
    stream_reports,
    values_of,
)
from tfp_ros.streams import camera_type
from tfp_ros.trial_status import TRIAL_KEYS, TRIAL_STATUS, TrialStatus

if TYPE_CHECKING:
    from tfp_console.browser_view.server import BrowserView

_KEY_PERIOD_S = 0.02
_FRAME_PERIOD_S = 0.1
_SERVICES = {
    **{
        f"recorder/{name}": Trigger for name in ("start", "save", "save_failure", "discard", "undo")
    },
    **{f"driver/{name}": Trigger for name in ("stop", "home", "take_over", "hand_back")},
    "driver/enable": SetBool,
    "sim/reset": ResetSim,
}
_STATES = {
    ARM_TOPIC: String,
    RECORDER_STATUS: DiagnosticArray,
    TELEOP_STATUS: DiagnosticArray,
    TRIAL_STATUS: String,
    "arm_status": ArmStatus,
    "sim/outcome": SimOutcome,
}
_QUERIES = {"memory_state": MemoryState, "action_chunk": ActionChunk}
# Where each service's node reports its state.
_STATE_OF = {"recorder": RECORDER_STATUS, "driver": "arm_status", "sim": "sim/outcome"}


def _scene(outcome: SimOutcome) -> SceneVerdict:
    measured = zip(outcome.quantity_names, outcome.quantities_s, strict=False)
    facts = [f"{name} {value:.2f} s" for name, value in measured if not math.isnan(value)]
    reset_ns = stamp_ns(outcome.reset_stamp)
    events = zip(outcome.event_names, outcome.event_times_s, strict=False)
    values = values_of(outcome)
    return SceneVerdict(
        outcome.done,
        outcome.success,
        ", ".join([outcome.reason, *facts]),
        events_ns={name: reset_ns + to_ns(time_s) for name, time_s in events},
        spans=[ends.split() for key, ends in values.items() if key.startswith("span.")],
        lost=values.get("lost", ""),
        reset_ns=reset_ns,
        goal=parse_goal(values.get("goal", "")),
    )


def _plan(chunk: ActionChunk) -> Plan | None:
    points = chunk.trajectory.points
    if not points:
        return None
    columns = zip(*(point.positions for point in points), strict=False)
    positions = dict(zip(chunk.trajectory.joint_names, columns, strict=False))
    return Plan(to_s(stamp_ns(points[-1].time_from_start)), positions)


class ConsoleNode(Node):
    """Without a terminal it prints its notices, and gamepad buttons and services still work."""

    def __init__(self) -> None:
        super().__init__("console")
        settings = self._settings = declare_parameters(self, ConsoleParameters)
        self._state = ConsoleState(settings, self, self._print_without_terminal)
        self._heard: set[str] = set()
        self._alarmed = False
        self._terminal: Terminal | None = None

        self._services_by_name = {n: self.create_client(kind, n) for n, kind in _SERVICES.items()}
        self._jog_keys = self.create_publisher(String, TELEOP_KEYS, qos.RELIABLE)
        self._held_keys = self.create_publisher(String, TELEOP_HELD, qos.RELIABLE)
        self._pad = self.create_publisher(Joy, TELEOP_PAD, qos.RELIABLE)
        self._trial_keys = self.create_publisher(String, TRIAL_KEYS, qos.RELIABLE)
        self._events = self.create_publisher(EpisodeEvent, "episode_events", qos.RELIABLE)
        self._inbox = Inbox(self)
        self._inbox.add(TELEOP_BUTTONS, String, 20)
        for topic, message_type in _STATES.items():
            self._inbox.add(topic, message_type, 10, latched=True)
        for topic, message_type in _QUERIES.items():
            self._inbox.add(topic, message_type, 1)
        steady_timer(self, _KEY_PERIOD_S, self._listen)
        steady_timer(self, _FRAME_PERIOD_S, self._show)
        steady_timer(self, 1.0, self._inbox.refresh)

        self._page = self._serve_page() if settings.console == "browser" else None
        self._sharp_views: dict[str, str] = {}  # the camera of each topic
        # In other graphs the terminal and its keys are the episode manager's.
        self._keys = Keys() if settings.mode == "record" else None
        if self._keys and self._keys.available:
            self._terminal = Terminal(f"log, ROS_DOMAIN_ID={os.environ.get('ROS_DOMAIN_ID') or 0}")
        elif self._page is None:
            text = "No terminal, so no keys. Use a gamepad or the recorder's services."
            self._state.say(Notice(text))
        self._cameras = self._state.config.cameras if self._terminal or self._page else ()
        for camera in self._cameras:
            self._inbox.add(camera.topic, camera_type(camera), 2 if self._page else 1)
        if settings.mode == "record":
            self._state.session.begin(time.monotonic())

    def _serve_page(self) -> BrowserView:
        require_nicegui()
        from tfp_console.browser_view.server import BrowserView

        page = BrowserView(self._settings, self._snapshot())
        self._state.address = page.url
        print(f"Open the console in a browser: {page.url}", flush=True)
        return page

    def call(self, call: Call) -> Any:
        client = self._services_by_name[call.service]
        # A server drops its reply to a client that it has not yet discovered. Its state arrives
        # only once it knows this node. A stop needs no reply.
        known = _STATE_OF[call.service.split("/")[0]] in self._heard
        if not (client.service_is_ready() and (known or call.service == "driver/stop")):
            return None
        request = dict(call.request)
        if "options" in request:
            request["options"] = to_key_values(request["options"])
        return client.call_async(client.srv_type.Request(**request))

    def send_jog_key(self, key: str) -> None:
        self._jog_keys.publish(String(data=key))

    def send_trial_key(self, key: str) -> None:
        self._trial_keys.publish(String(data=key))

    def mark(self) -> int:
        now_ns: int = self.get_clock().now().nanoseconds
        header = to_header(now_ns)
        self._events.publish(
            EpisodeEvent(header=header, kind=EpisodeEvent.MARKER, source=self.get_name())
        )
        return now_ns

    def _print_without_terminal(self, notice: Notice) -> None:
        if self._terminal is None and self._settings.mode == "record":
            print(notice.text, flush=True)

    def _snapshot(self) -> Snapshot:
        return self._state.snapshot(time.monotonic(), self.get_clock().now().nanoseconds)

    def _listen(self) -> None:
        now_s = time.monotonic()
        # Keys first: nothing may come between the stop key and the driver.
        keys = [key.lower() for key in self._keys.read()] if self._keys else []
        stop, requests = self._page.tabs.collect(now_s) if self._page else (False, [])
        if stop or "space" in keys:
            self._state.act("stop", now_s)
            keys = []
            requests = [request for request in requests if isinstance(request, Drive)]
        for topic, message in self._inbox.messages((*_STATES, *_QUERIES, TELEOP_BUTTONS)):
            self._hear(topic, message, now_s)
        for key in keys:
            self._state.press(key, now_s)
        for request in requests:
            self._obey(request, now_s)
        self._state.step(now_s)
        if self._page is not None:
            self._take_frames(now_s)
            self._page.snapshot = self._snapshot()

    def _obey(self, request: Drive | Press, now_s: float) -> None:
        if isinstance(request, Drive):
            if request.keys:
                self._state.session.question = ""
            self._held_keys.publish(String(data=" ".join(request.keys)))
            if request.pad is not None:
                axes, buttons = request.pad.as_joy()
                self._pad.publish(Joy(axes=axes, buttons=buttons))
        elif request.type == "action":
            self._state.act(request.name, now_s)
        elif request.type == "answer":
            self._state.answer(request.name)
        else:
            self._state.jog(request.name)

    def _hear(self, topic: str, message: Any, now_s: float) -> None:
        state = self._state
        self._heard.add(topic)
        if topic == TELEOP_BUTTONS:
            state.act(message.data, now_s)
        elif topic == RECORDER_STATUS:
            state.hear_recorder(values_of(message.status[0]), stream_reports(message), now_s)
        elif topic == TELEOP_STATUS:
            state.hear_teleop(values_of(message.status[0]), now_s)
        elif topic == TRIAL_STATUS:
            state.hear_trials(TrialStatus.model_validate_json(message.data))
        elif topic == ARM_TOPIC:
            arm, _ = arm_from_json(message.data)
            state.session.has_home = arm.home is not None
            state.joint_units = dict(zip(arm.joint_names, arm.units, strict=True))
        elif topic == "arm_status":
            obstacle = values_of(message).get("not_ready", "")
            state.hear_arm(message.state, message.reason, obstacle, now_s, control_of(message))
        elif topic == "sim/outcome":
            state.hear_scene(_scene(message))
        elif topic == "memory_state":
            gains = list(message.write_gains)
            state.query = Query(message.dt_s, message.latency_s, message.inference_s, gains)
        elif topic == "action_chunk":
            state.plan = _plan(message)

    def _take_frames(self, now_s: float) -> None:
        for arrival in self._inbox.drain(camera.topic for camera in self._cameras):
            self._state.hear_frame(arrival.topic, arrival.data, now_s)
        for arrival in self._inbox.drain(self._sharp_views):
            self._state.sharp_frames[self._sharp_views[arrival.topic]] = arrival.data

    def _follow_sharp_views(self, wanted: bool) -> None:
        """A simulated camera is as small as the network needs, and too small to drive by."""
        if wanted and not self._sharp_views:
            self._sharp_views = {sim_view_topic(c.name): c.name for c in self._cameras}
            for topic in self._sharp_views:
                self._inbox.add(topic, Image, 1)
        elif not wanted:
            for topic in self._sharp_views:
                self._inbox.remove(topic)
            self._sharp_views = {}
            self._state.sharp_frames.clear()

    def _show(self) -> None:
        if self._page is not None and self._settings.simulated:
            self._follow_sharp_views(self._page.shows_cameras)
        if self._terminal is None:
            return
        if self._state.view != "none":
            self._take_frames(time.monotonic())
        snapshot = self._snapshot()
        if snapshot.alarming and not self._alarmed:
            self._terminal.ring()
        self._alarmed = snapshot.alarming
        self._terminal.show(functools.partial(draw, snapshot))

    def destroy_node(self) -> None:
        # The driver is about to ask, on this terminal, whether to park the arm.
        for view in (self._keys, self._terminal, self._page):
            if view is not None:
                view.close()
        takes = self._state.takes
        if takes and self._settings.mode == "record" and (count := len(takes.folder.takes())):
            folder = shlex.quote(self._settings.output)
            print(f"Takes: {count}. Check them with: tfp inspect {folder}", flush=True)
        self._state.close()
        super().destroy_node()


def main() -> int:
    cv2.setNumThreads(1)
    # While a take is being checked, each call into ROS waits this long to get Python's lock back.
    sys.setswitchinterval(0.0005)
    return run_node(ConsoleNode)


if __name__ == "__main__":
    sys.exit(main())
