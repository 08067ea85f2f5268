"""The console's lines, from a snapshot of what is known."""

from __future__ import annotations

import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path

from tfp_console.countdown import HoldProgress
from tfp_console.pictures import make_tiles
from tfp_console.position import quantity, tool_mm
from tfp_console.session import Notice
from tfp_console.snapshot import Snapshot
from tfp_console.terminal_view.tiles import draw_tiles
from tfp_ros.stream_report import StreamReport

_STYLES = {
    "info": "0",
    "dim": "2",
    "good": "1;32",
    "warning": "1;33",
    "bad": "1;31",
    "title": "7",
    "recording": "1;37;41",
    "go": "1;30;42",
}
_NOTICE_ROWS = 3
# By mode. Joint by joint, the forward axis moves the selected joint.
_KEYBOARD_MOVES = {"tool": "w/s a/d r/f move  i/k j/l u/o turn", "joint": "w/s move"}
_GAMEPAD_MOVES = {"tool": "sticks move, RB tilts", "joint": "left stick moves"}


def _paint(notice: Notice, columns: int) -> str:
    # Texts come from other nodes and from file names, and must not move the cursor.
    text = "".join(letter if letter.isprintable() else " " for letter in notice.text)
    return f"\x1b[{_STYLES[notice.level]}m{text[:columns].ljust(columns)}\x1b[0m"


def _title(state: Snapshot) -> Notice:
    recorder = state.recorder
    if state.recording:
        number = Path(recorder["take"]).name.rpartition("_")[2]
        doing = f"● REC take {number}  {float(recorder['duration_s']):.1f} s"
    else:
        doing = "ready" if recorder else "no recorder yet"
    parts = [doing, f"{state.config.name} ({'sim' if state.simulated else 'REAL ARM'})"]
    usable, unusable, unchecked = state.progress
    parts.append(f"{usable} of {state.takes_wanted} takes")
    if unusable:
        parts[-1] += f", {unusable} to redo"
    if unchecked:
        parts[-1] += f", {unchecked} to check"
    if recorder:
        parts.append(f"{int(recorder['free_bytes']) / 1e9:.1f} GB free")
    return Notice(" " + " | ".join(parts), "recording" if state.recording else "title")


def _position(teleop: Mapping[str, str]) -> str:
    words = [teleop["selected"]] if "selected" in teleop else []
    if joint := quantity(teleop, "joint"):
        words.append(joint)
    else:
        words += [f"{axis} {mm}" for axis, mm in tool_mm(teleop).items()]
    if grip := quantity(teleop, "gripper"):
        words.append(f"grip {grip}")
    return " ".join(words)


def _arm(state: Snapshot) -> Notice:
    teleop = state.teleop
    if not state.arm_state:
        return Notice("Arm: no word from the driver", "bad")
    if state.arm_state in ("locked", "fault"):
        reason = f" ({state.arm_reason})" if state.arm_reason else ""
        level = "bad" if state.arm_state == "fault" else "warning"
        return Notice(f"Arm {state.arm_state}: e enables it{reason}", level)
    if state.arm_state == "homing":
        return Notice("Arm homing: space stops it", "warning")
    if not teleop or teleop["problem"]:
        return Notice(teleop.get("problem", "No word from teleoperation"), "bad")
    driving = teleop["state"] == "driving"
    parts = ["Driving" if driving else f"Holding: {teleop['hint']}"]
    if position := _position(teleop):
        parts.append(position)
    if "speed_m_s" in teleop:
        parts.append(f"{1000 * float(teleop['speed_m_s']):.0f} mm/s")
    if state.arm_state == "following" and state.arm_reason:
        return Notice(f"{state.arm_reason} | {parts[-1]}", "warning")
    return Notice(" | ".join(parts), "good" if driving else "info")


def _streams(reports: Sequence[StreamReport]) -> list[Notice]:
    width = max((len(report.topic) for report in reports), default=0)
    lines = []
    for report in reports:
        text = f"{report.topic:<{width}} {report.rate_hz:5.1f} Hz"
        if report.warnings:
            lines.append(Notice(f"{text}  {'; '.join(report.warnings.values())}", "bad"))
        else:
            lost = f"  {report.lost} lost" if report.lost else ""
            text += f"  age {1000 * (report.age_s or 0):3.0f} ms{lost}"
            lines.append(Notice(text, "warning" if lost else "dim"))
    return lines


def _hold(hold: HoldProgress, tolerance_s: float, columns: int) -> Notice:
    name = f"Hold {hold.number}"
    if hold.target_s is None:
        return Notice(f"{name}: {hold.elapsed_s:.1f} s")
    left_s = hold.target_s - hold.elapsed_s
    if hold.ended:
        text = f"{name} lasted {hold.elapsed_s:.2f} s of {hold.target_s:g} ± {tolerance_s:g} s"
        return Notice(text, "good" if abs(left_s) <= tolerance_s else "bad")
    if hold.due:
        return Notice(f"{name}: NOW  +{-left_s:.1f} s  (m marks its end)", "go")
    text = f"{name}: {left_s:4.1f} s "
    bar = round((columns - len(text)) * min(left_s / hold.target_s, 1))
    return Notice(text + "█" * bar, "warning")


def _prompt(state: Snapshot, columns: int) -> Notice:
    recorder_state = state.recorder.get("state")
    scene = state.scene
    if state.waiting_for:
        return Notice(f"Waiting for {state.waiting_for}...", "warning")
    if state.question:
        return Notice(state.question, "warning")
    if recorder_state == "unjudged":
        return Notice("That take has no verdict: Enter for success, b for failure.", "warning")
    if scene is not None and scene.done:
        then = "Enter saves it." if recorder_state == "recording" else "Enter starts a take."
        verdict = "SUCCESS" if scene.success else "FAILURE"
        return Notice(f"{verdict}: {scene.text}. {then}", "good" if scene.success else "bad")
    if state.hold is not None:
        return _hold(state.hold, state.config.hold_tolerance_s, columns)
    if recorder_state == "recording":
        advice = "" if scene and scene.spans else "m starts the countdown."
        return Notice(f"{state.asked}{state.config.instruction} {advice}".strip())
    return Notice(
        f"{state.asked}Enter starts a take{' in a new scene' if state.simulated else ''}."
    )


def _notices(state: Snapshot, columns: int) -> list[Notice]:
    """As many of the newest as fit. The newest one always shows its beginning."""
    notices = list(state.notices)
    problem = state.recorder.get("problem")
    if problem and state.recorder["state"] == "recording":
        notices.append(Notice(problem, "bad"))
    lines: list[Notice] = []
    for notice in reversed(notices):
        wrapped = [Notice(text, notice.level) for text in textwrap.wrap(notice.text, columns)]
        if lines and len(lines) + len(wrapped) > _NOTICE_ROWS:
            break
        lines[:0] = wrapped
    return lines + [Notice("")] * (_NOTICE_ROWS - len(lines))


def _keys(state: Snapshot) -> list[Notice]:
    """Only those that do something on this arm."""
    teleop = state.teleop
    device = teleop.get("device", "keyboard")
    mode = teleop.get("mode", "tool")
    has_gripper = bool(quantity(teleop, "gripper"))
    general = ["e enable"]
    if state.simulated or state.has_home:
        general.append("h new scene" if state.simulated else "h home")
    if "next" in teleop:
        general.append(f"n next {teleop['next']}")
    if "other_mode" in teleop:
        general.append(f"t jog {teleop['other_mode']}")
    if device == "keyboard":
        driving = f"{_KEYBOARD_MOVES[mode]}{'  [ ] gripper' if has_gripper else ''}  1/2/3 speed"
    elif device == "gamepad":
        driving = f"Hold LB: {_GAMEPAD_MOVES[mode]}{', ↑↓ grip' if has_gripper else ''}"
        driving += " | A take  B stop  X marker  Y home"
    else:
        driving = "c clutch"
    return [
        Notice("SPACE stop  Enter start/save  b failure  Backspace discard  z undo  m marker"),
        Notice("  ".join([*general, "v view", "Ctrl-C quit"])),
        Notice(driving),
    ]


def draw(state: Snapshot, columns: int, rows: int) -> list[str]:
    """Exactly `rows` lines. On a small terminal the pictures go first, then the streams."""
    top = [_title(state), _arm(state), _prompt(state, columns), *_notices(state, columns)]
    keys = _keys(state)
    if state.address:
        keys.append(Notice(f"In a browser: {state.address}"))
    top += _streams(state.streams)[: max(rows - len(top) - len(keys), 0)]
    room = rows - len(top) - len(keys)
    tiles = make_tiles(state.view, state.config.cameras, state.frames, state.earlier)
    pictures = draw_tiles(tiles, columns, room, together=2 if state.view == "input" else 1)
    lines = [_paint(notice, columns) for notice in top]
    lines += pictures + [""] * (room - len(pictures))
    return [*lines, *(_paint(notice, columns) for notice in keys)][:rows]
