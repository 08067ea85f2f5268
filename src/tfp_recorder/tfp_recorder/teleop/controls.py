"""The ways of driving the arm. Each says whether it is engaged, and where the arm should go."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from tfp_core.arm import Arm, Workspace
from tfp_recorder.parameters import TeleopSettings
from tfp_recorder.teleop.branches import Branch
from tfp_recorder.teleop.gamepad import Gamepad
from tfp_recorder.teleop.jog_selection import JogSelection
from tfp_recorder.teleop.jogging import AXES, Jogger, JointJogger
from tfp_recorder.teleop.keyboard import CLUTCH_KEY, MODE_KEY, NEXT_KEY, HeldKeys, KeyJog
from tfp_recorder.teleop.leader import LeaderMapping, LeaderPose, led_joints

Joints = NDArray[np.float64]

# Long enough for the arm to arrive, and for a terminal to begin repeating a held key.
_KEY_LINGER_S = 0.75
_KEY_REPEAT_S = 0.25
_KEY_HINT = "press a jog key"
_LEADER_SILENCE_S = 0.3
# A jog waits for an arm that is this far behind, so that it stops soon after the operator does.
_MAX_LEAD_RAD = 0.15
_MAX_LEAD_M = 0.015


class Control(ABC):
    """`now_s` is the steady clock, and `dt_s` is on the arm's clock, which may be simulated."""

    # What the operator must do to drive.
    hint = ""

    def __init__(self) -> None:
        self.engaged = False

    def press(self, key: str, now_s: float) -> None:  # noqa: B027
        """A key from the console."""

    def hold(self, keys: Collection[str], now_s: float) -> None:  # noqa: B027
        """All the keys that are down, from a console that knows when they are let go."""

    def move(self, pose: LeaderPose, now_s: float) -> None:  # noqa: B027
        """A reading of the leader."""

    @property
    @abstractmethod
    def branch(self) -> Branch | None:
        """The part of the robot that is driven, or None for all of it."""

    @abstractmethod
    def status(self) -> dict[str, str]:
        """For the console: what is `selected`, what the key for `next` picks, and the like."""

    def step(self, commanded: Joints | None, dt_s: float, now_s: float) -> Joints | None:
        """The target to send, if any. `commanded` is None while the arm takes no commands."""
        was_engaged = self.engaged
        if commanded is None:
            self._drop()
        target = self._target(commanded, dt_s, now_s) if commanded is not None else None
        self.engaged = target is not None
        # On letting go, the arm stops where it is instead of going on to its last target.
        return commanded if was_engaged and target is None else target

    @abstractmethod
    def rebase(self, commanded: Joints) -> None:
        """Go on from where something else has moved the arm, keeping the operator's wish."""

    @abstractmethod
    def _target(self, commanded: Joints, dt_s: float, now_s: float) -> Joints | None: ...

    @abstractmethod
    def _drop(self) -> None:
        """Forget the operator's wish, so that the arm stays still until they act again."""


class JogControl(Control):
    """What the keyboard and the gamepad share."""

    def __init__(self, arm: Arm, selection: JogSelection) -> None:
        super().__init__()
        self._selection = selection
        self._max_lead = np.where(np.array(arm.kinds) == "prismatic", _MAX_LEAD_M, _MAX_LEAD_RAD)
        self._last = np.zeros(len(arm.joint_names))

    @property
    def jogger(self) -> Jogger:
        return self._selection.jogger

    @property
    def branch(self) -> Branch:
        return self.jogger.branch

    def press(self, key: str, now_s: float) -> None:
        if key == NEXT_KEY:
            self._selection.select_next()
        elif key == MODE_KEY:
            self._selection.switch_mode()
        else:
            return
        self._drop()
        self.jogger.reset(self._last)

    def status(self) -> dict[str, str]:
        by_joint = isinstance(self.jogger, JointJogger)
        values = {"mode": "joint" if by_joint else "tool"}
        if by_joint or self._selection.has_next:
            values["selected"] = self.jogger.name
        if self._selection.has_next:
            values["next"] = "joint" if by_joint else "arm"
        if self._selection.has_tools:
            values["other_mode"] = "tool" if by_joint else "joints"
        return values

    def rebase(self, commanded: Joints) -> None:
        self.jogger.reset(commanded)
        self._last = commanded

    def _jog(self, commanded: Joints, deflection: Joints, dt_s: float) -> Joints:
        if not self.engaged:
            self.rebase(commanded)
        before = self.jogger.state
        target = self.jogger.step(deflection, dt_s)
        lead = np.abs(target - commanded)
        growing = lead > np.abs(self._last - commanded)
        if ((lead > self._max_lead) & growing).any():
            self.jogger.state = before
        else:
            self._last = target
        return self._last


class _PadDeadman:
    """The pad's dead-man, which must be pressed afresh after anything else has stopped the arm."""

    def __init__(self, pad: Gamepad) -> None:
        self._pad = pad
        self._fresh = False

    def drop(self) -> None:
        self._fresh = not self._pad.deadman

    def held(self, now_s: float) -> bool:
        if not self._pad.deadman or not self._pad.connected(now_s):
            self._fresh = self._pad.connected(now_s)
            return False
        return self._fresh


class GamepadControl(JogControl):
    hint = "hold LB"

    def __init__(self, arm: Arm, selection: JogSelection, pad: Gamepad) -> None:
        super().__init__(arm, selection)
        self._pad = pad
        self._deadman = _PadDeadman(pad)

    def _target(self, commanded: Joints, dt_s: float, now_s: float) -> Joints | None:
        held = self._deadman.held(now_s)
        # A stick that is stuck, or a trigger taken for one, would move the arm at once.
        off_centre = held and not self.engaged and not self._pad.centred
        self.hint = "centre the sticks" if off_centre else GamepadControl.hint
        if off_centre or not held:
            return None
        return self._jog(commanded, self._pad.deflection(), dt_s)

    def _drop(self) -> None:
        self._deadman.drop()


class KeyboardControl(GamepadControl):
    """A gamepad in the browser needs no other launch: while its dead-man is held, it drives."""

    def __init__(self, arm: Arm, selection: JogSelection, pad: Gamepad) -> None:
        super().__init__(arm, selection, pad)
        self.hint = _KEY_HINT
        self._keys = KeyJog(AXES)
        self._held = HeldKeys(AXES)
        self._idle_s = _KEY_LINGER_S

    def press(self, key: str, now_s: float) -> None:
        super().press(key, now_s)
        self._keys.press(key)

    def hold(self, keys: Collection[str], now_s: float) -> None:
        self._held.update(keys, now_s)

    def status(self) -> dict[str, str]:
        values = super().status()
        values["speed"] = f"{self._keys.speed:g}"
        if self.jogger.speed_m_s is not None:
            values["speed_m_s"] = f"{self._keys.speed * self.jogger.speed_m_s:.3f}"
        return values

    def _target(self, commanded: Joints, dt_s: float, now_s: float) -> Joints | None:
        if self._deadman.held(now_s):
            self._drop_keys()
            return super()._target(commanded, dt_s, now_s)
        self.hint = _KEY_HINT
        held = self._held.take_directions(now_s)
        self._idle_s = 0.0 if self._keys.pending or held.any() else self._idle_s + dt_s
        if self._idle_s >= _KEY_LINGER_S:
            return None
        pressed = self._keys.deflection(dt_s) if dt_s > 0 else np.zeros(AXES)
        return self._jog(commanded, np.where(held, self._keys.speed * held, pressed), dt_s)

    def _drop_keys(self) -> None:
        self._keys.clear()
        self._held.clear()
        self._idle_s = _KEY_LINGER_S

    def _drop(self) -> None:
        super()._drop()
        self._drop_keys()


class KeyClutch:
    """The clutch key as a switch, or, if `momentary`, as a dead-man that lasts while it repeats."""

    def __init__(self, momentary: bool) -> None:
        self._momentary = momentary
        self._on = False
        self._pressed_s = -np.inf
        self._lasts_s = _KEY_LINGER_S

    def press(self, now_s: float) -> None:
        if now_s - self._pressed_s > self._lasts_s:
            self._on = self._momentary or not self._on
            self._lasts_s = _KEY_LINGER_S
        else:
            self._lasts_s = _KEY_REPEAT_S
        self._pressed_s = now_s

    def repeat(self, now_s: float) -> None:
        """The key is still down."""
        if self._momentary:
            self.press(now_s)

    def drop(self) -> None:
        self._on = False

    def held(self, now_s: float) -> bool:
        return self._on and (not self._momentary or now_s - self._pressed_s <= self._lasts_s)


class LeaderControl(Control):
    """`deadman` is "none" (the clutch key is a switch), "key" or "gamepad"."""

    def __init__(self, arm: Arm, angles: int, deadman: str, pad: Gamepad) -> None:
        super().__init__()
        self._arm = arm
        self._choices = deque(led_joints(arm, angles))
        self._key = KeyClutch(momentary=deadman == "key")
        self._clutch = _PadDeadman(pad) if deadman == "gamepad" else self._key
        self._usual_hint = {"none": "press c", "key": "hold c", "gamepad": "hold LB"}[deadman]
        self.hint = self._usual_hint
        self._pose: LeaderPose | None = None
        self._heard_s = -np.inf
        self._mapping: LeaderMapping | None = None

    def press(self, key: str, now_s: float) -> None:
        if key == CLUTCH_KEY:
            self._key.press(now_s)
        elif key == NEXT_KEY and len(self._choices) > 1:
            self._choices.rotate(-1)
            self._drop()

    def hold(self, keys: Collection[str], now_s: float) -> None:
        if CLUTCH_KEY in keys:
            self._key.repeat(now_s)

    @property
    def branch(self) -> Branch | None:
        return self._choices[0].branch

    def status(self) -> dict[str, str]:
        if self.branch is None or len(self._choices) == 1:
            return {}
        return {"selected": self.branch.tool.link, "next": "arm"}

    def move(self, pose: LeaderPose, now_s: float) -> None:
        if not self.connected(now_s):
            self._drop()
        self._pose = pose
        self._heard_s = now_s

    def connected(self, now_s: float) -> bool:
        return now_s - self._heard_s <= _LEADER_SILENCE_S

    def rebase(self, commanded: Joints) -> None:
        self._mapping = None

    def _target(self, commanded: Joints, dt_s: float, now_s: float) -> Joints | None:
        if self._pose is None or not self.connected(now_s):
            self._drop()
            return None
        if not self._clutch.held(now_s):
            self._mapping = None
            return None
        if self._mapping is None:
            self._mapping = LeaderMapping(self._arm, self._choices[0], self._pose, commanded)
        target = self._mapping.follow(self._pose)
        self.hint = self._usual_hint
        if target is None:
            self._drop()
            self.hint = f"the leader's reading jumped; check it, then {self._usual_hint}"
        return target

    def _drop(self) -> None:
        self._clutch.drop()
        self._mapping = None


def make_control(
    settings: TeleopSettings,
    arm: Arm,
    workspace: Workspace | None,
    pad: Gamepad,
    leader_angles: int | None = None,
) -> Control:
    """`leader_angles` counts a leader's joints besides its grippers. Default: as the arm's."""
    if settings.teleop in ("leader", "topic"):
        return LeaderControl(arm, leader_angles or arm.dof, settings.deadman, pad)
    selection = JogSelection(arm, workspace, settings)
    if settings.teleop == "gamepad":
        return GamepadControl(arm, selection, pad)
    return KeyboardControl(arm, selection, pad)
