"""The top of the page: what is going on, what to do next, and the buttons for it."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from tfp_console.session import HOME_QUESTION, SAVE_QUESTION
from tfp_console.snapshot import Snapshot
from tfp_ros.trial_status import TrialStatus

_WAITS = {
    "sim/reset": "Making a new scene",
    "recorder/start": "Starting the take",
    "recorder/save": "Saving",
    "recorder/save_failure": "Saving",
}


@dataclass(frozen=True)
class Button:
    """It sends the request `type` with `name`, as does its `key`."""

    label: str
    key: str
    name: str
    type: str = "action"
    primary: bool = False


@dataclass(frozen=True)
class Step:
    headline: str
    advice: str = ""
    tone: str = "neutral"
    buttons: tuple[Button, ...] = ()
    waiting: bool = False


_ENABLE = Button("Enable the arm", "e", "enable", primary=True)
_FAILURE = Button("Save as failure", "b", "failure")
_DISCARD = Button("Discard", "backspace", "discard")
_MARK = Button("Mark", "m", "marker")


def sentence(text: str) -> str:
    text = text.strip()
    return text and text[0].upper() + text[1:] + ("" if text[-1] in ".?!" else ".")


def _home(state: Snapshot) -> tuple[Button, ...]:
    if state.simulated:
        return (Button("New scene", "h", "home"),)
    return (Button("Home", "h", "home"),) if state.has_home else ()


def _interruption(state: Snapshot) -> Step | None:
    """What comes before anything else that the operator might do."""
    if state.waiting_for:
        headline = _WAITS.get(state.waiting_for, "Getting the arm ready")
        return Step(headline, f"Waiting for {state.waiting_for}.", waiting=True)
    if state.question == SAVE_QUESTION:
        return Step(
            "The task is not finished",
            "The simulator has not seen it done, so this take would teach a policy to stop short.",
            "warn",
            (
                Button("Go back", "escape", "cancel", primary=True),
                _FAILURE,
                _DISCARD,
                Button("Save as success anyway", "enter", "take"),
            ),
        )
    if state.question == HOME_QUESTION:
        buttons = [Button("Home the arm", "h", "home", primary=True)]
        if state.recorder.get("state") == "idle":
            buttons.append(Button("Start a take here", "enter", "take"))
        buttons.append(Button("Not now", "escape", "cancel"))
        advice = "Stand clear first. Homing also moves the gripper."
        return Step("Send the arm home?", advice, "warn", tuple(buttons))
    return None


def _arm_trouble(state: Snapshot, buttons: tuple[Button, ...]) -> Step | None:
    if not state.arm_state:
        advice = "If this lasts, look for an error from the driver in the terminal."
        return Step("Waiting for the driver", advice, buttons=buttons, waiting=True)
    if state.arm_state == "homing":
        return Step("The arm is homing", "Stand clear. Space stops it.", "warn", waiting=True)
    if state.arm_state not in ("locked", "fault"):
        return None
    fault = state.arm_state == "fault"
    advice = "Mend the cause, then enable it." if fault else "It holds still until you enable it."
    if state.arm_obstacle:
        advice = f"It cannot be enabled yet: {state.arm_obstacle}."
    return Step(
        "The arm has a fault" if fault else "The arm is locked",
        f"{sentence(state.arm_reason)} {advice}".strip(),
        "bad" if fault else "warn",
        (_ENABLE, *buttons),
    )


def _during_take(state: Snapshot) -> Step:
    scene = state.scene
    finished = bool(scene and scene.done)
    save = Button("Save", "enter", "take", primary=finished or not state.simulated)
    if scene and finished:
        if scene.success:
            return Step("Success", sentence(scene.text), "good", (save, _DISCARD))
        failure = Button("Save as failure", "enter", "take", primary=True)
        return Step("Failure", sentence(scene.text), "bad", (failure, _DISCARD))
    ends = (Button("Save", "enter", "take"), _FAILURE, _DISCARD)
    if trouble := _arm_trouble(state, ends):
        return trouble
    if scene and scene.lost:
        return Step("This take cannot succeed", sentence(scene.lost), "bad", ends)
    advice = state.asked + sentence(state.config.instruction)
    if state.config.holds_s:
        automatic = scene and scene.spans
        advice += " The countdown starts by itself." if automatic else " Mark as a hold begins."
    number = Path(state.recorder["take"]).name.rpartition("_")[2].lstrip("0")
    return Step(f"Recording take {number}", advice.strip(), "info", (_MARK, save, *ends[1:]))


def _recording(state: Snapshot) -> Step:
    if state.recording:
        return _during_take(state)
    if state.recorder.get("state") == "unjudged":
        ends = (Button("Save as success", "enter", "take"), _FAILURE, _DISCARD)
        return Step("How did that take end?", "It was discarded while it ran.", "warn", ends)
    if trouble := _arm_trouble(state, _home(state)):
        return trouble
    if not state.recorder:
        advice = "If this lasts, look for an error from the recorder in the terminal."
        return Step("Waiting for the recorder", advice, waiting=True)
    buttons = (Button("Start a take", "enter", "take", primary=True), *_home(state))
    if state.progress.usable >= state.takes_wanted:
        advice = (
            "Look them over under Review. Then press Ctrl-C in the terminal, and run tfp train."
        )
        return Step("You have enough takes", advice, "good", buttons)
    if state.simulated:
        advice = "Each take has a new scene. Until you start one, drive to practise."
    else:
        advice = "Set the scene up, then start."
    return Step("Ready for a take", state.asked + advice, buttons=buttons)


def _during_trial(state: Snapshot, trials: TrialStatus, answers: tuple[Button, ...]) -> Step:
    if state.control == "operator":
        back = Button("Hand back", "p", "hand_back", primary=True)
        advice = "The policy's memory runs on. Put things right, then hand the arm back."
        return Step("You have the arm", advice, "warn", (back, *answers))
    if state.teleop:
        over = Button("Take over", "g", "take_over", primary=True)
        advice = f"{trials.title}. {state.asked}Driving also takes over."
        return Step("The policy has the arm", advice, "info", (over, *answers))
    advice = f"{trials.title}. {state.asked}".strip()
    return Step("The policy has the arm", advice, "info", answers)


def _trials(state: Snapshot) -> Step:
    trials = state.trials or TrialStatus()
    answers = tuple(
        Button(label, key, key, "answer", primary=key == "enter" and trials.phase != "running")
        for key, label in trials.choices.items()
    )
    if trials.phase == "running":
        return _during_trial(state, trials, answers)
    if trials.phase == "verdict":
        return Step("How did it go?", trials.prompt, "warn", answers)
    if trials.phase == "finished":
        return Step("The trials are done", trials.prompt, "good", answers)
    if trials.phase == "ready":
        return Step(trials.title, state.asked + trials.prompt, buttons=answers)
    if state.arm_state == "homing" and (homing := _arm_trouble(state, ())):
        return homing
    advice = trials.prompt or "If this lasts, look for an error in the terminal."
    return Step(trials.title or "Starting", advice, waiting=True)


def next_step(state: Snapshot) -> Step:
    if state.mode == "trials":
        return _trials(state)
    if interruption := _interruption(state):
        return interruption
    if state.mode == "record":
        return _recording(state)
    return _arm_trouble(state, _home(state)) or Step(
        "The arm is enabled",
        "It follows any node that commands it. To drive it yourself, use: tfp run record",
        "good",
        _home(state),
    )
