"""What the page's panels say, as plain data that the page shows as text."""

from __future__ import annotations

import math
from dataclasses import asdict
from statistics import fmean
from typing import Any

from tfp_console.browser_view.next_step import Button, next_step, sentence
from tfp_console.position import quantity, tool_mm
from tfp_console.snapshot import Snapshot
from tfp_core.sensing.stamps import to_s

Panel = dict[str, Any]

_TONES = {"info": "neutral", "good": "good", "warning": "warn", "bad": "bad"}
_ARM_TONES = {"locked": "warn", "fault": "bad", "homing": "warn", "following": "info"}
_TOOL_KEYS = {
    "Move": {"w": "Forward", "s": "Back", "a": "Left", "d": "Right", "r": "Up", "f": "Down"},
    "Turn": {
        "k": "Pitch +",
        "i": "Pitch -",
        "j": "Yaw +",
        "l": "Yaw -",
        "o": "Roll +",
        "u": "Roll -",
    },
}
_JOINT_KEYS = {"Move the joint": {"w": "More", "s": "Less"}}
_SPEEDS = {"1": ("Slow", 0.2), "2": ("Medium", 0.5), "3": ("Fast", 1.0)}
_PAD_MOVES = {
    "tool": "the left stick moves, the right one lifts and turns, RB tilts",
    "joint": "the left stick moves the joint",
}


def _arm(state: Snapshot) -> Panel:
    teleop = state.teleop
    if not state.arm_state:
        return {"state": "No word", "tone": "bad", "reason": "The driver is silent.", "pose": {}}
    pose = {axis: f"{mm} mm" for axis, mm in tool_mm(teleop).items()}
    if joint := quantity(teleop, "joint"):
        pose = {teleop["selected"]: joint}
    if grip := quantity(teleop, "gripper"):
        pose["grip"] = grip
    return {
        "state": state.arm_state.capitalize(),
        "tone": _ARM_TONES.get(state.arm_state, "good"),
        "reason": sentence(state.arm_reason),
        "pose": pose,
    }


def _hold(state: Snapshot) -> Panel | None:
    """The bar runs to the end of the tolerance. `from` is where success begins on it."""
    hold = state.hold
    if hold is None:
        return None
    name = f"Hold {hold.number}" if len(state.config.holds_s) > 1 else "Hold"
    if hold.target_s is None:
        return {"label": f"Hold {hold.number}", "figure": f"{hold.elapsed_s:.1f} s", "tone": "info"}
    tolerance_s = state.config.hold_tolerance_s
    left_s = hold.target_s - hold.elapsed_s
    if hold.ended:
        figure = f"{hold.elapsed_s:.2f} s"
        tone = "good" if abs(left_s) <= tolerance_s else "bad"
    elif hold.due:
        figure = f"Now +{-left_s:.1f}"
        tone = "good" if -left_s <= tolerance_s else "bad"
    else:
        figure = f"{left_s:.1f} s"
        tone = "info"
    longest_s = hold.target_s + tolerance_s
    return {
        "label": f"{name} of {hold.target_s:g} ± {tolerance_s:g} s{': it lasted' * hold.ended}",
        "figure": figure,
        "tone": tone,
        "filled": round(min(max(hold.elapsed_s / longest_s, 0), 1), 3),
        "from": (hold.target_s - tolerance_s) / longest_s,
    }


def _events(state: Snapshot) -> list[str] | None:
    if state.scene is None:
        return None
    reset_ns = state.scene.reset_ns
    return [
        f"{name.replace('_', ' ').capitalize()} at {to_s(stamp_ns - reset_ns):.1f} s"
        for name, stamp_ns in state.scene.events_ns.items()
    ]


def _cameras(state: Snapshot) -> list[Panel]:
    """`trouble` covers a picture that is no longer live."""
    panels = []
    for camera in state.config.cameras:
        report = state.cameras.get(camera.topic)
        trouble = ""
        if report is None or report.age_s is None:
            trouble = f"Waiting for {camera.topic}. If this lasts, run tfp doctor."
        elif report.warnings:
            trouble = f"No picture for {report.age_s:.0f} s. Check the camera and its cable."
        panels.append({"name": camera.name, "trouble": trouble})
    return panels


def _streams(state: Snapshot) -> list[Panel]:
    """The recorder's word, since it knows what a take gets. Without one, the console's own."""
    return [
        {
            "topic": report.topic,
            "rate": f"{report.rate_hz:.0f} Hz",
            "warning": "; ".join(report.warnings.values())
            or f"{report.lost} lost" * bool(report.lost),
        }
        for report in state.streams or state.cameras.values()
    ]


def _takes(state: Snapshot) -> Panel | None:
    if state.mode != "record":
        return None
    usable, unusable, unchecked = state.progress
    facts = [f"{unusable} not usable"] * bool(unusable) + [f"{unchecked} to check"] * bool(
        unchecked
    )
    buttons = []
    if state.recorder:
        facts.append(f"{int(state.recorder['free_bytes']) / 1e9:.0f} GB free")
    if state.recorder.get("state") == "idle":
        if state.recorder["last_take"]:
            buttons.append(Button("Discard last", "backspace", "discard"))
        if state.recorder.get("discarded", "0") != "0":
            buttons.append(Button("Undo", "z", "undo"))
    return {
        "usable": usable,
        "wanted": state.takes_wanted,
        "facts": " · ".join(facts),
        "buttons": [asdict(button) for button in buttons],
    }


def _trials(state: Snapshot) -> Panel | None:
    if state.trials is None or state.mode != "trials":
        return None
    scores = [
        {
            "checkpoint": score.checkpoint,
            "count": f"{score.successes} of {score.trials}",
            "rate": score.successes / score.trials if score.trials else None,
            "interval": score.interval,
            "words": "95% interval {:.0%} to {:.0%}".format(*score.interval)
            if score.trials
            else "No trial yet",
        }
        for score in state.trials.scores
    ]
    trials = state.trials
    return {"phase": trials.phase, "done": trials.done, "total": trials.total, "scores": scores}


def _driving(state: Snapshot) -> Panel | None:
    """Only the controls that do something on this arm."""
    teleop = state.teleop
    if not teleop:
        return None
    device = teleop.get("device", "keyboard")
    mode = teleop.get("mode", "tool")
    has_gripper = bool(quantity(teleop, "gripper"))
    groups: dict[str, dict[str, str]] = {}
    speeds = []
    pad = f"Hold LB: {_PAD_MOVES[mode]}{', up and down work the gripper' * has_gripper}. B stops."
    if state.mode == "record":
        pad += " A starts or saves, X marks."
    if device == "keyboard":
        groups |= _TOOL_KEYS if mode == "tool" else _JOINT_KEYS
        if has_gripper:
            groups["Gripper"] = {"]": "Open", "[": "Close"}
        speeds = [
            {**asdict(Button(label, key, key, "key")), "on": teleop.get("speed") == f"{share:g}"}
            for key, (label, share) in _SPEEDS.items()
        ]
    elif device != "gamepad":
        groups["Leader"] = {"c": "Clutch"}
        pad = ""
    buttons = []
    if "other_mode" in teleop:
        buttons.append(Button(f"Jog {teleop['other_mode']}", "t", "t", "key"))
    if "next" in teleop:
        buttons.append(Button(f"Next {teleop['next']}", "n", "n", "key"))
    words = {"driving": "Driving", "ready": sentence(teleop.get("hint", "")).rstrip(".")}
    return {
        "state": words.get(teleop["state"], "The arm takes no commands"),
        "driving": teleop["state"] == "driving",
        "taken_over": state.control == "operator",
        "problem": teleop["problem"],
        "selected": teleop.get("selected", ""),
        "groups": [{"title": title, "keys": list(keys.items())} for title, keys in groups.items()],
        "speeds": speeds,
        "buttons": [asdict(button) for button in buttons],
        "pad": pad,
    }


def _finite(values: Any, digits: int) -> list[float]:
    """JSON has no NaN, and a policy that has diverged gives them."""
    return [round(value, digits) if math.isfinite(value) else 0.0 for value in values]


def _policy(state: Snapshot) -> Panel | None:
    query = state.query
    if query is None:
        return None
    gains = _finite(query.write_gains, 3)
    return {
        "figures": {
            "Δ": f"{1000 * query.dt_s:.0f} ms",
            "Latency": f"{1000 * query.latency_s:.0f} ms",
            "Inference": f"{1000 * query.inference_s:.0f} ms",
        },
        "gains": gains,
        "mean_gain": f"mean {fmean(gains):.2f}" if gains else "",
    }


def _plan(state: Snapshot) -> Panel | None:
    """Each joint's planned change, in degrees or millimetres."""
    if state.plan is None:
        return None
    joints = []
    for name, positions in state.plan.positions.items():
        sliding = state.joint_units.get(name) == "m"
        scale = 1000 if sliding else math.degrees(1)
        changes = _finite((scale * (position - positions[0]) for position in positions), 1)
        change = f"{round(changes[-1]):+d}{' mm' if sliding else '°'}"
        joints.append({"name": name, "changes": changes, "change": change})
    return {"horizon": f"{state.plan.horizon_s:.1f} s", "joints": joints}


def panels(state: Snapshot) -> dict[str, Any]:
    """By panel. One that this graph or this moment does not have is None."""
    problem = state.recorder.get("problem") if state.recording else ""
    notices = [{"text": text, "tone": _TONES[level]} for text, level in reversed(state.notices)]
    return {
        "about": {"task": state.config.name, "mode": state.mode, "simulated": state.simulated},
        "recorded": f"{float(state.recorder['duration_s']):.1f} s" if state.recording else "",
        "alarming": state.alarming,
        "step": asdict(next_step(state)),
        "hold": _hold(state),
        "events": _events(state),
        "cameras": _cameras(state),
        "arm": _arm(state),
        "takes": _takes(state),
        "trials": _trials(state),
        "streams": _streams(state),
        "notices": [{"text": problem, "tone": "bad"}] * bool(problem) + notices,
        "driving": _driving(state),
        "policy": _policy(state),
        "plan": _plan(state),
    }
