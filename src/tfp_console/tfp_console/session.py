"""What each of the operator's actions asks of the driver, the simulator and the recorder."""

from __future__ import annotations

import math
from collections.abc import Callable, Generator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from tfp_console.readings import SceneVerdict

# A held key repeats. It counts once, or Enter would save a take and start the next.
_REPEAT_S = 0.7
# Nodes start together, and the simulator is the slowest.
_SERVICE_TIMEOUT_S = 60.0
HOME_QUESTION = "Stand clear, then press h to home the arm."
SAVE_QUESTION = "The simulator has not seen the task finished. Enter: success anyway. b: failure."


@dataclass(frozen=True)
class Call:
    service: str
    request: Mapping[str, Any] = field(default_factory=dict)


class Notice(NamedTuple):
    text: str
    level: str = "info"  # or "good", "warning", "bad"


class _Refused(Exception):
    pass


_STOP = Call("driver/stop")
Script = Generator[Call, Any, Any]


class Session:
    """`send` starts a call and returns its future, or None while the service is not there.

    Nothing here waits, so the stop key works whatever else is under way. Its owner keeps
    `recorder_state`, `arm_state`, `arm_obstacle`, `has_home`, `scene` and `goal` up to date.
    """

    def __init__(
        self,
        send: Callable[[Call], Any],
        say: Callable[[Notice], None],
        *,
        first_seed: int | None,
        home_between_takes: bool,
    ) -> None:
        """`first_seed` is None for a real arm."""
        self.recorder_state = ""
        self.arm_state = ""
        self.arm_obstacle = ""  # Why the driver would refuse an enable.
        self.has_home = True
        self.scene: SceneVerdict | None = None
        self.goal: Mapping[str, float] = {}  # what the next scene is to judge by
        self.question = ""
        self._send = send
        self._say = say
        self._seed = first_seed
        self._home_between_takes = home_between_takes
        self._pressed_s: dict[str, float] = {}
        self._script: Script | None = None
        self._call: Call | None = None
        self._future: Any = None
        self._deadline_s = math.inf
        self._stop_due = self._stopped = False
        # What the simulator said of each take that was discarded while it ran.
        self._discarded_scenes: dict[str, SceneVerdict | None] = {}
        self._restored = ""

    @property
    def simulated(self) -> bool:
        return self._seed is not None

    @property
    def waiting_for(self) -> str:
        """The service whose answer is awaited, if any."""
        return self._call.service if self._call else ""

    def begin(self, now_s: float) -> None:
        """A simulated arm can be driven at once. A real one waits for the operator."""
        if self.simulated:
            self._run(self._new_scene(), now_s)

    def is_repeat(self, action: str, now_s: float) -> bool:
        """Note a key's press, and say whether it is only the key being held."""
        repeat = now_s - self._pressed_s.get(action, -math.inf) < _REPEAT_S
        self._pressed_s[action] = now_s
        return repeat and action not in ("stop", "view")

    def act(self, action: str, now_s: float) -> None:
        """Any action withdraws the question, and the action that raised it is the answer."""
        asked = self.question
        self.question = ""
        idle = self.recorder_state in ("", "idle")
        scripts: dict[str, Callable[[], Script]] = {
            "take": self._start if idle else lambda: self._save(confirmed=asked == SAVE_QUESTION),
            "failure": lambda: self._save(failed=True),
            "discard": self._discard,
            "undo": self._undo,
            "enable": self._enable_by_key,
            "home": lambda: self._home(asked == HOME_QUESTION),
            "take_over": lambda: self._ask("driver/take_over"),
            "hand_back": lambda: self._ask("driver/hand_back"),
        }
        if action == "stop":
            self._stop_due = self._stopped = True
            self.step(now_s)
            if self._stop_due:
                self._say(Notice("The driver cannot be reached, so it has NOT stopped.", "bad"))
        elif action in scripts and self._script is not None:
            self._say(Notice(f"Still waiting for {self.waiting_for}. Try again.", "warning"))
        elif action in scripts:
            self._run(scripts[action](), now_s)

    def step(self, now_s: float) -> None:
        """Call often, with the steady clock."""
        if self._stop_due and self._send(_STOP) is not None:
            self._stop_due = False
            self._say(Notice("Stopped: the arm holds and is locked. e enables it.", "warning"))
        if self._call is None:
            return
        if self._future is None:
            if self._stopped and _moves_the_arm(self._call):
                self._script = self._call = None
                return
            if not self._held_back(self._call):
                self._future = self._send(self._call)
        if self._future is not None and self._future.done():
            # Calls to two services are not ordered, so this one may have undone the stop.
            self._stop_due |= self._stopped and _moves_the_arm(self._call)
            self._advance(self._future.result(), now_s)
        elif now_s > self._deadline_s:
            text = f"{self.waiting_for} does not answer. Is its node running?"
            if self._future is None and self._held_back(self._call):
                text = f"Cannot enable: {self.arm_obstacle}."
            self._say(Notice(text, "bad"))
            self._script = self._call = None

    def _held_back(self, call: Call) -> bool:
        """The simulator may answer the console before the driver has heard from it.

        A real arm is asked at once, so that it never starts long after the operator's key.
        """
        return self.simulated and bool(self.arm_obstacle) and _moves_the_arm(call)

    def _run(self, script: Script, now_s: float) -> None:
        self._script = script
        self._stopped = False
        self._advance(None, now_s)

    def _advance(self, response: Any, now_s: float) -> None:
        script = self._script
        self._script = self._call = self._future = None
        try:
            if script is not None:
                self._call = script.send(response)
                self._script = script
        except StopIteration:
            pass
        except _Refused as refusal:
            self._say(Notice(str(refusal), "bad"))
        self._deadline_s = now_s + _SERVICE_TIMEOUT_S
        self.step(now_s)

    def _ask(self, service: str, **request: Any) -> Script:
        response = yield Call(service, request)
        if not response.success:
            raise _Refused(response.message or f"{service} refused.")
        return response.message

    def _ask_recorder(self, service: str) -> Script:
        message = yield from self._ask(f"recorder/{service}")
        return Path(message.splitlines()[0]).name

    def _enable(self) -> Script:
        yield from self._ask("driver/enable", data=True)
        if self._stopped:
            raise _Refused("Stopped. e enables the arm.")

    def _enable_by_key(self) -> Script:
        yield from self._enable()
        self._say(Notice("The arm is enabled."))

    def _new_scene(self) -> Script:
        seed = self._seed or 0
        self._seed = seed + 1
        yield from self._ask("driver/enable", data=False)
        options = {"options": self.goal} if self.goal else {}
        yield from self._ask("sim/reset", seed=seed, **options)
        yield from self._enable()

    def _home(self, asked: bool) -> Script:
        if self.recorder_state == "recording":
            raise _Refused("Save or discard the take first.")
        if self.simulated:
            yield from self._new_scene()
        elif not self.has_home:
            raise _Refused("The rig gives this arm no home pose. Drive it to its start.")
        elif not asked:
            self.question = HOME_QUESTION
        else:
            yield from self._enable()
            yield from self._ask("driver/home")
            self._say(Notice("Homing. Space stops the arm."))

    def _start(self) -> Script:
        if self.simulated:
            yield from self._new_scene()
        elif self.arm_state == "homing":
            raise _Refused("The arm is still homing.")
        elif self.arm_state not in ("holding", "following"):
            raise _Refused("The arm is not enabled. Press e.")
        name = yield from self._ask_recorder("start")
        self.recorder_state = "recording"
        self._say(Notice(f"Recording {name}."))

    def _save(self, failed: bool = False, confirmed: bool = False) -> Script:
        recording = self.recorder_state == "recording"
        scene = self.scene if recording else self._discarded_scenes.get(self._restored)
        unfinished = self.simulated and not failed and not (scene and scene.done)
        if unfinished and not confirmed:
            self.question = SAVE_QUESTION
            return
        overruled = not failed and scene is not None and scene.done and not scene.success
        failed |= overruled
        name = yield from self._ask_recorder("save_failure" if failed else "save")
        text = f"Saved {name} as a {'failure' if failed else 'success'}."
        if scene is not None and overruled:
            text += f" The simulator says: {scene.text}."
        elif unfinished:
            text += " The simulator had not seen the task finished."
        self._ended(Notice(text, "warning" if failed else "good"))

    def _discard(self) -> Script:
        scene = self.scene if self.recorder_state == "recording" else None
        name = yield from self._ask_recorder("discard")
        self._discarded_scenes.setdefault(name, scene)
        self._ended(Notice(f"Discarded {name}. z brings it back.", "warning"))

    def _undo(self) -> Script:
        self._restored = yield from self._ask_recorder("undo")
        self._say(Notice(f"Brought back {self._restored}."))

    def _ended(self, notice: Notice) -> None:
        self.recorder_state = "idle"
        self._say(notice)
        if self._home_between_takes and self.has_home and not self.simulated:
            self.question = HOME_QUESTION


def _moves_the_arm(call: Call) -> bool:
    return call.service == "driver/home" or call.request.get("data") is True
