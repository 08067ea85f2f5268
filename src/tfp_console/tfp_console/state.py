"""Everything that the console knows, as plain objects that any view can show.

The node tells a `ConsoleState` what the graph says. A view gives it keys or actions, and draws its
`Snapshot`.
"""

from __future__ import annotations

import math
import secrets
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

from tfp_console.countdown import HoldProgress, hold_progress
from tfp_console.parameters import ConsoleParameters
from tfp_console.pictures import VIEWS, Earlier, load_earlier
from tfp_console.review import review
from tfp_console.session import Call, Notice, SceneVerdict, Session
from tfp_core.config import TaskConfig, load_config
from tfp_ros.stream_report import StreamReport
from tfp_ros.take_folder import TakeFolder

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

_STALE_S = 3.0
# Random first scenes stay clear of the seeds that collection and evaluation count up from.
_RANDOM_SEEDS_FROM = 1_000_000_000

T = TypeVar("T")


@dataclass(frozen=True)
class Snapshot:
    """`recorder` and `teleop` are those nodes' status values; empty while they are silent."""

    config: TaskConfig
    simulated: bool = False
    has_home: bool = True
    takes: int = 0
    takes_wanted: int = 1
    recorder: Mapping[str, str] = field(default_factory=dict)
    streams: Sequence[StreamReport] = ()
    teleop: Mapping[str, str] = field(default_factory=dict)
    arm_state: str = ""
    arm_reason: str = ""
    scene: SceneVerdict | None = None
    hold: HoldProgress | None = None
    question: str = ""
    waiting_for: str = ""
    notices: Sequence[Notice] = ()
    view: str = "none"
    frames: Mapping[str, bytes] = field(default_factory=dict)
    earlier: Earlier | None = None

    @property
    def alarming(self) -> bool:
        """Whether a hold is over or the take is spoiled, which the operator should also hear."""
        spoiled = self.recorder.get("take") and any(report.warnings for report in self.streams)
        return bool(spoiled or (self.hold and self.hold.due))


class Outputs(Protocol):
    """What the console does to the graph."""

    def call(self, call: Call) -> Any:
        """Start a call and return its future, or None while the service is not there."""

    def send_jog_key(self, key: str) -> None: ...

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


class ConsoleState:
    """`now_s` is the steady clock. `on_notice` hears each notice as it is given."""

    def __init__(
        self, settings: ConsoleParameters, outputs: Outputs, on_notice: Callable[[Notice], None]
    ) -> None:
        self.config = load_config(settings.task)
        self.folder = TakeFolder(settings.output, self.config.name)
        seed = settings.seed
        if seed < 0:
            seed = _RANDOM_SEEDS_FROM + secrets.randbelow(2**30)
        self.session = Session(
            outputs.call,
            self.say,
            first_seed=seed if settings.simulated else None,
            home_between_takes=settings.home_between_takes,
        )
        self.view: str = settings.view
        self.frames: dict[str, bytes] = {}
        self._takes_wanted = settings.takes
        self._outputs = outputs
        self._on_notice = on_notice
        self._recorder: _Latest[Mapping[str, str]] = _Latest({})
        self._streams: _Latest[Sequence[StreamReport]] = _Latest(())
        self._teleop: _Latest[Mapping[str, str]] = _Latest({})
        self._arm = _Latest(("", ""))
        self._notices: deque[Notice] = deque(maxlen=5)
        self._markers_ns: list[int] = []
        self._takes = self.folder.takes()
        self._reader = ThreadPoolExecutor(1, "read")
        self._reviews: deque[Future[Notice]] = deque()
        self._earlier = self._find_earlier()

    def say(self, notice: Notice) -> None:
        self._notices.append(notice)
        self._on_notice(notice)

    def press(self, key: str, now_s: float) -> None:
        """A key that is not the console's own goes to teleoperation."""
        if key not in KEY_ACTIONS:
            self.session.question = ""
            self._outputs.send_jog_key(key)
        elif not self.session.is_repeat(KEY_ACTIONS[key], now_s):
            self.act(KEY_ACTIONS[key], now_s)

    def act(self, action: str, now_s: float) -> None:
        """One of the values of `KEY_ACTIONS`."""
        if action == "view":
            self.view = VIEWS[(VIEWS.index(self.view) + 1) % len(VIEWS)]
        elif action == "marker":
            self._markers_ns.append(self._outputs.mark())
        else:
            if action in ("take", "home") and self.session.recorder_state != "recording":
                self._markers_ns.clear()
            self.session.act(action, now_s)

    def step(self, now_s: float) -> None:
        """Call often, to go on with service calls and to give the verdicts on saved takes."""
        self.session.step(now_s)
        while self._reviews and self._reviews[0].done() and not self.session.waiting_for:
            self.say(self._reviews.popleft().result())

    def hear_arm(self, state: str, reason: str, obstacle: str, now_s: float) -> None:
        self._arm.set((state, reason), now_s)
        self.session.arm_state = state
        self.session.arm_obstacle = obstacle

    def hear_teleop(self, values: Mapping[str, str], now_s: float) -> None:
        self._teleop.set(values, now_s)

    def hear_recorder(
        self, values: Mapping[str, str], streams: Sequence[StreamReport], now_s: float
    ) -> None:
        """Follows the recorder's word, so that takes made through its services show too."""
        before = self._recorder.value
        self._recorder.set(values, now_s)
        self._streams.set(streams, now_s)
        if all(values[key] == before.get(key) for key in ("state", "take", "last_take")):
            return
        self.session.recorder_state = values["state"]
        self._markers_ns.clear()
        self._takes = self.folder.takes()
        if before and values["state"] == "idle":
            if values["problem"]:
                self.say(Notice(f"The take stopped: {values['problem']}", "bad"))
            elif take := values["last_take"]:
                self._reviews.append(self._reader.submit(review, Path(take), self.config))
        if values["state"] != "recording":
            self._earlier = self._find_earlier()

    def _find_earlier(self) -> Future[Earlier | None]:
        return self._reader.submit(load_earlier, self._takes, self.config)

    def snapshot(self, now_s: float, now_ns: int) -> Snapshot:
        """`now_ns` is the graph's clock. The result never changes, so any thread may draw it."""
        arm_state, arm_reason = self._arm.get(now_s)
        return Snapshot(
            self.config,
            simulated=self.session.simulated,
            has_home=self.session.has_home,
            takes=len(self._takes),
            takes_wanted=self._takes_wanted,
            recorder=self._recorder.get(now_s),
            streams=self._streams.get(now_s),
            teleop=self._teleop.get(now_s),
            arm_state=arm_state,
            arm_reason=arm_reason,
            scene=self.session.scene,
            hold=hold_progress(self._markers_ns, self.config.holds_s, now_ns),
            question=self.session.question,
            waiting_for=self.session.waiting_for,
            notices=tuple(self._notices),
            view=self.view,
            frames=dict(self.frames),
            earlier=self._earlier.result() if self._earlier.done() else None,
        )

    def close(self) -> None:
        self._reader.shutdown(wait=False, cancel_futures=True)
