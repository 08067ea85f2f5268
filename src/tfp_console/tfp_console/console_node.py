"""The console node: the operator's keys in, the state of the recording out."""

from __future__ import annotations

import functools
import math
import os
import secrets
import shlex
import sys
import time
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import cv2
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.node import Node
from std_msgs.msg import String
from std_srvs.srv import SetBool, Trigger

from tfp_console.countdown import hold_progress
from tfp_console.parameters import ConsoleParameters
from tfp_console.pictures import VIEWS, Earlier, load_earlier
from tfp_console.review import review
from tfp_console.screen import Snapshot, draw
from tfp_console.session import KEY_ACTIONS, Call, Notice, SceneVerdict, Session
from tfp_console.terminal import Terminal
from tfp_core.config import load_config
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
from tfp_ros.take_folder import TakeFolder

_KEY_PERIOD_S = 0.02
_FRAME_PERIOD_S = 0.1
_STALE_S = 3.0
# Random first scenes stay clear of the seeds that collection and evaluation count up from.
_RANDOM_SEEDS_FROM = 1_000_000_000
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
        settings = self._settings = declare_parameters(self, ConsoleParameters)
        self._config = load_config(settings.task)
        self._folder = TakeFolder(settings.output, self._config.name)
        seed = (
            settings.seed if settings.seed >= 0 else _RANDOM_SEEDS_FROM + secrets.randbelow(2**30)
        )
        self._session = Session(
            self._send,
            self._say,
            first_seed=seed if settings.simulated else None,
            home_between_takes=settings.home_between_takes,
        )
        self._view: str = settings.view
        self._latest: dict[str, tuple[float, Any]] = {}
        self._recorder: dict[str, str] = {}
        self._frames: dict[str, bytes] = {}
        self._notices: deque[Notice] = deque(maxlen=5)
        self._markers_ns: list[int] = []
        self._alarmed = False
        self._takes = self._folder.takes()
        self._reader = ThreadPoolExecutor(1, "read")
        self._reviews: deque[Future[Notice]] = deque()
        self._earlier: Future[Earlier | None] = self._find_earlier()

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
            for camera in self._config.cameras:
                self._inbox.add(camera.topic, camera_type(camera), 1)
            self._terminal = Terminal(f"log, ROS_DOMAIN_ID={os.environ.get('ROS_DOMAIN_ID') or 0}")
        else:
            self._say(Notice("No terminal, so no keys. Use a gamepad or the recorder's services."))
        self._session.begin(time.monotonic())

    def _send(self, call: Call) -> Any:
        client = self._services_by_name[call.service]
        # A server drops its reply to a client that it has not yet discovered. Its state arrives
        # only once it knows this node. A stop needs no reply.
        known = _STATE_OF[call.service.split("/")[0]] in self._latest
        if not (client.service_is_ready() and (known or call.service == "driver/stop")):
            return None
        return client.call_async(client.srv_type.Request(**call.request))

    def _say(self, notice: Notice) -> None:
        self._notices.append(notice)
        if self._terminal is None:
            print(notice.text, flush=True)

    def _listen(self) -> None:
        now_s = time.monotonic()
        # Keys first: nothing may come between the stop key and the driver.
        keys = [key.lower() for key in self._keys.read()]
        if "space" in keys:
            self._act("stop", now_s)
            keys = []
        for topic, message in self._inbox.messages((*_STATES, TELEOP_BUTTONS)):
            self._hear(topic, message, now_s)
        for key in keys:
            if key not in KEY_ACTIONS:
                self._session.question = ""
                self._jog_keys.publish(String(data=key))
            elif not self._session.is_repeat(KEY_ACTIONS[key], now_s):
                self._act(KEY_ACTIONS[key], now_s)
        self._session.step(now_s)

    def _act(self, action: str, now_s: float) -> None:
        if action == "view":
            self._view = VIEWS[(VIEWS.index(self._view) + 1) % len(VIEWS)]
        elif action == "marker":
            self._markers_ns.append(self.get_clock().now().nanoseconds)
            header = to_header(self._markers_ns[-1])
            event = EpisodeEvent(header=header, kind=EpisodeEvent.MARKER, source=self.get_name())
            self._events.publish(event)
        else:
            if action in ("take", "home") and self._session.recorder_state != "recording":
                self._markers_ns.clear()
            self._session.act(action, now_s)

    def _hear(self, topic: str, message: Any, now_s: float) -> None:
        self._latest[topic] = now_s, message
        if topic == TELEOP_BUTTONS:
            self._act(message.data, now_s)
        elif topic == RECORDER_STATUS:
            self._hear_recorder(values_of(message.status[0]))
        elif topic == "arm_status":
            self._session.arm_state = message.state
            self._session.arm_obstacle = values_of(message).get("not_ready", "")
        elif topic == "sim/outcome":
            measured = zip(message.quantity_names, message.quantities_s, strict=False)
            facts = [f"{name} {value:.2f} s" for name, value in measured if not math.isnan(value)]
            text = ", ".join([message.reason, *facts])
            self._session.scene = SceneVerdict(message.done, message.success, text)

    def _hear_recorder(self, now: dict[str, str]) -> None:
        """Follows the recorder's word, so that takes made through its services show too."""
        before, self._recorder = self._recorder, now
        if all(now[key] == before.get(key) for key in ("state", "take", "last_take")):
            return
        self._session.recorder_state = now["state"]
        self._markers_ns.clear()
        self._takes = self._folder.takes()
        if before and now["state"] == "idle" and now["problem"]:
            self._say(Notice(f"The take stopped: {now['problem']}", "bad"))
        elif before and now["state"] == "idle" and now["last_take"]:
            self._reviews.append(self._reader.submit(review, Path(now["last_take"]), self._config))
        if now["state"] != "recording":
            self._earlier = self._find_earlier()

    def _find_earlier(self) -> Future[Earlier | None]:
        return self._reader.submit(load_earlier, self._takes, self._config)

    def _fresh(self, topic: str) -> Any:
        heard_s, message = self._latest.get(topic, (-math.inf, None))
        return message if time.monotonic() - heard_s < _STALE_S else None

    def _show(self) -> None:
        while self._reviews and self._reviews[0].done() and not self._session.waiting_for:
            self._say(self._reviews.popleft().result())
        if self._terminal is None:
            return
        if self._view != "none":
            arrivals = self._inbox.drain(camera.topic for camera in self._config.cameras)
            self._frames = {**self._frames, **{a.topic: a.data for a in arrivals}}
        state = self._snapshot()
        # The operator is looking at the arm, so a hold's end and a spoiled take are also heard.
        spoiled = state.recorder.get("take") and any(report.warnings for report in state.streams)
        alarmed = bool(spoiled or (state.hold and state.hold.due))
        if alarmed and not self._alarmed:
            self._terminal.ring()
        self._alarmed = alarmed
        self._terminal.show(functools.partial(draw, state))

    def _snapshot(self) -> Snapshot:
        recorder, teleop, arm = map(self._fresh, (RECORDER_STATUS, TELEOP_STATUS, "arm_status"))
        now_ns = self.get_clock().now().nanoseconds
        return Snapshot(
            self._config,
            simulated=self._session.simulated,
            takes=len(self._takes),
            takes_wanted=self._settings.takes,
            recorder=self._recorder if recorder else {},
            streams=stream_reports(recorder) if recorder else (),
            teleop=values_of(teleop.status[0]) if teleop else {},
            arm_state=arm.state if arm else "",
            arm_reason=arm.reason if arm else "",
            scene=self._session.scene,
            hold=hold_progress(self._markers_ns, self._config.holds_s, now_ns),
            question=self._session.question,
            waiting_for=self._session.waiting_for,
            notices=tuple(self._notices),
            view=self._view,
            frames=self._frames,
            earlier=self._earlier.result() if self._earlier.done() else None,
        )

    def destroy_node(self) -> None:
        # The driver is about to ask, on this terminal, whether to park the arm.
        self._keys.close()
        if self._terminal is not None:
            self._terminal.close()
        if count := len(self._folder.takes()):
            folder = shlex.quote(self._settings.output)
            print(f"Takes: {count}. Check them with: tfp inspect {folder}", flush=True)
        self._reader.shutdown(wait=False, cancel_futures=True)
        super().destroy_node()


def main() -> int:
    cv2.setNumThreads(1)
    return run_node(ConsoleNode)


if __name__ == "__main__":
    sys.exit(main())
