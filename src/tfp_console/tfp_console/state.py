"""Everything that the console knows, as plain objects that any view can show.

The node tells a `ConsoleState` what the graph says. A view gives it keys or actions, and draws its
`Snapshot`.
"""

from __future__ import annotations

import math
import secrets
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

from tfp_console.countdown import HoldProgress, hold_progress
from tfp_console.parameters import ConsoleParameters
from tfp_console.pictures import VIEWS
from tfp_console.readings import Plan, Query, SceneVerdict, StreamMeter
from tfp_console.session import Call, Notice, Session
from tfp_console.snapshot import NoTask, Snapshot
from tfp_console.take_reader import TakeReader
from tfp_console.tally import Progress
from tfp_core.config import TaskConfig, load_config
from tfp_core.config.goals import Goal, parse_goal
from tfp_core.sensing.stamps import cdr_stamp_ns
from tfp_ros.cameras.plan import plain_cameras
from tfp_ros.inference import load_live_checkpoint
from tfp_ros.stream_report import StreamReport
from tfp_ros.trial_status import TrialStatus
from tfp_ros.wiring import wire

KEY_ACTIONS = {
    "enter": "take",
    "b": "failure",
    "backspace": "discard",
    "\b": "discard",
    "z": "undo",
    "m": "marker",
    "h": "home",
    "e": "enable",
    "space": "stop",
    "v": "view",
}
# In trials the episode manager enables, homes and records. The console must not do so beside it.
_MODE_ACTIONS = {
    "record": {*KEY_ACTIONS.values(), "cancel"},
    "trials": {"stop", "marker", "take_over", "hand_back"},
    "robot": {"stop", "enable", "home", "cancel"},
}

_STALE_S = 3.0
# Random first scenes stay clear of the seeds that collection and evaluation count up from.
_RANDOM_SEEDS_FROM = 1_000_000_000

T = TypeVar("T")


class Outputs(Protocol):
    """What the console does to the graph."""

    def call(self, call: Call) -> Any:
        """Start a call and return its future, or None while the service is not there."""

    def send_jog_key(self, key: str) -> None: ...

    def send_trial_key(self, key: str) -> None: ...

    def mark(self) -> int:
        """Publish a marker, and return its stamp."""


class _Latest(Generic[T]):
    """What a node last said, which reverts to `silent` when the node stops saying it."""

    def __init__(self, silent: T) -> None:
        self.value = silent
        self._silent = silent
        self._heard_s = -math.inf

    def set(self, value: T, now_s: float) -> None:
        self.value = value
        self._heard_s = now_s

    def get(self, now_s: float) -> T:
        return self.value if now_s - self._heard_s < _STALE_S else self._silent


def _shown_config(settings: ConsoleParameters) -> TaskConfig | NoTask:
    if not settings.task:
        return NoTask(plain_cameras(settings.cameras))
    config = load_config(settings.task)
    if not settings.checkpoint:
        return config
    # The network's input is cropped and resized as the checkpoint was trained.
    trained = load_live_checkpoint(settings.checkpoint).info.config
    return config.model_copy(update={"cameras": wire(trained, config).cameras})


class ConsoleState:
    """`now_s` is the steady clock. `on_notice` hears each notice as it is given."""

    def __init__(
        self, settings: ConsoleParameters, outputs: Outputs, on_notice: Callable[[Notice], None]
    ) -> None:
        self.config = config = _shown_config(settings)
        seed = settings.seed
        if seed < 0:
            seed = _RANDOM_SEEDS_FROM + secrets.randbelow(2**30)
        self.session = Session(
            outputs.call,
            self.say,
            first_seed=seed if settings.simulated else None,
            home_between_takes=settings.home_between_takes,
        )
        self.takes = TakeReader(settings, config) if isinstance(config, TaskConfig) else None
        self.view: str = settings.view
        self.address = ""
        self.joint_units: Mapping[str, str] = {}
        self.query: Query | None = None
        self.plan: Plan | None = None
        self.frames: dict[str, bytes] = {}
        self.sharp_frames: dict[str, bytes] = {}
        self._settings = settings
        self._outputs = outputs
        self._on_notice = on_notice
        self._recorder: _Latest[Mapping[str, str]] = _Latest({})
        self._streams: _Latest[Sequence[StreamReport]] = _Latest(())
        self._teleop: _Latest[Mapping[str, str]] = _Latest({})
        self._arm = _Latest(("", "", ""))
        self._meters = {camera.topic: StreamMeter(camera.topic) for camera in config.cameras}
        self._trials: TrialStatus | None = None
        self._trial_lines_heard = 0
        self._notices: deque[Notice] = deque(maxlen=5)
        self._markers_ns: list[int] = []

    def say(self, notice: Notice) -> None:
        self._notices.append(notice)
        self._on_notice(notice)

    def press(self, key: str, now_s: float) -> None:
        """A terminal's key. One that is not the console's own goes to teleoperation."""
        if key not in KEY_ACTIONS:
            self.jog(key)
        elif not self.session.is_repeat(KEY_ACTIONS[key], now_s):
            self.act(KEY_ACTIONS[key], now_s)

    def jog(self, key: str) -> None:
        self.session.question = ""
        self._outputs.send_jog_key(key)

    def answer(self, key: str) -> None:
        """Pass one of its present choices to the episode manager."""
        if self._trials is not None and key in self._trials.choices:
            self._outputs.send_trial_key(key)

    def act(self, action: str, now_s: float) -> None:
        """An action that this kind of graph does not have is ignored."""
        if action not in _MODE_ACTIONS[self._settings.mode]:
            return
        if action == "view":
            self.view = VIEWS[(VIEWS.index(self.view) + 1) % len(VIEWS)]
        elif action == "marker":
            self._markers_ns.append(self._outputs.mark())
        else:
            if action in ("take", "home") and self.session.recorder_state != "recording":
                self._markers_ns.clear()
            self.session.act(action, now_s)
        if action == "stop" and self._settings.mode == "trials":
            self._outputs.send_trial_key("space")  # or an enable of the manager's could undo it

    def step(self, now_s: float) -> None:
        """Call often, to go on with service calls and to give the verdicts on saved takes."""
        self.session.step(now_s)
        if self.takes is not None:
            self.takes.step(now_s)
            while not self.session.waiting_for and (verdict := self.takes.next_verdict()):
                self.say(verdict)

    def hear_arm(
        self, state: str, reason: str, obstacle: str, now_s: float, control: str = ""
    ) -> None:
        self._arm.set((state, reason, control), now_s)
        self.session.arm_state = state
        self.session.arm_obstacle = obstacle

    def hear_teleop(self, values: Mapping[str, str], now_s: float) -> None:
        self._teleop.set(values, now_s)

    def hear_frame(self, topic: str, data: bytes, now_s: float) -> None:
        self.frames[topic] = data
        self._meters[topic].add(cdr_stamp_ns(data), now_s)

    def hear_scene(self, scene: SceneVerdict) -> None:
        before = self.session.scene
        if scene.done and not (before and before.done) and self.session.simulated:
            self.session.question = ""  # it asked about an unfinished scene
        self.session.scene = scene

    def hear_trials(self, status: TrialStatus) -> None:
        if status.phase == "running" and self._trials and self._trials.phase != "running":
            self._markers_ns.clear()
            self.query = None
            self.plan = None
        self._trials = status
        self.session.goal = status.goal
        for number, level, text in status.said:
            if number > self._trial_lines_heard:
                self._trial_lines_heard = number
                self._notices.append(Notice(text, level))

    def hear_recorder(
        self, values: Mapping[str, str], streams: Sequence[StreamReport], now_s: float
    ) -> None:
        """Follows the recorder's word, so that takes made through its services show too."""
        before = self._recorder.value
        self._recorder.set(values, now_s)
        self._streams.set(streams, now_s)
        if self._settings.mode == "record":
            self.session.goal = parse_goal(values.get("goal", ""))
        if all(values[key] == before.get(key) for key in ("state", "take", "last_take")):
            return
        self.session.recorder_state = values["state"]
        self._markers_ns.clear()
        ended = None
        if before and values["state"] == "idle":
            if values["problem"]:
                self.say(Notice(f"The take stopped: {values['problem']}", "bad"))
            elif values["last_take"]:
                ended = Path(values["last_take"])
        if self.takes is not None:
            self.takes.follow(Path(values["take"]) if values["take"] else None, ended)

    def _goal(self) -> Goal:
        """The scene's own, if it is what the operator is playing to."""
        session = self.session
        in_scene = self._settings.mode == "robot" or session.recorder_state == "recording"
        return (session.scene.goal if in_scene and session.scene else {}) or session.goal

    def _hold(self, now_ns: int) -> HoldProgress | None:
        """The scene's own events are exact, so they outrank the operator's markers."""
        scene = self.session.scene
        goal = self._goal()
        if scene and scene.goal and self._settings.mode == "record":
            goal = scene.goal  # also in practice, between takes
        known = all(name in goal for name in self.config.hold_goals)
        holds_s = self.config.holds_for(goal) if known else ()
        marks_ns = scene.hold_marks_ns() if scene and len(scene.spans) == len(holds_s) else []
        hold = hold_progress(marks_ns or self._markers_ns, holds_s, now_ns)
        over = bool(scene and scene.done) or bool(self._trials and self._trials.phase != "running")
        return None if hold and over and not hold.ended else hold

    def snapshot(self, now_s: float, now_ns: int) -> Snapshot:
        """`now_ns` is the graph's clock."""
        arm_state, arm_reason, control = self._arm.get(now_s)
        return Snapshot(
            self.config,
            mode=self._settings.mode,
            simulated=self.session.simulated,
            address=self.address,
            has_home=self.session.has_home,
            joint_units=self.joint_units,
            progress=self.takes.progress if self.takes else Progress(),
            takes_wanted=self._settings.takes,
            recorder=self._recorder.get(now_s),
            streams=self._streams.get(now_s),
            teleop=self._teleop.get(now_s),
            arm_state=arm_state,
            arm_reason=arm_reason,
            arm_obstacle=self.session.arm_obstacle,
            control=control,
            scene=self.session.scene,
            hold=self._hold(now_ns),
            question=self.session.question,
            waiting_for=self.session.waiting_for,
            notices=tuple(self._notices),
            trials=self._trials,
            query=self.query,
            plan=self.plan,
            view=self.view,
            frames=dict(self.frames),
            sharp_frames=dict(self.sharp_frames),
            cameras={topic: meter.report(now_s) for topic, meter in self._meters.items()},
            earlier=self.takes.earlier if self.takes else None,
            goal=self._goal(),
        )

    def close(self) -> None:
        if self.takes is not None:
            self.takes.close()
