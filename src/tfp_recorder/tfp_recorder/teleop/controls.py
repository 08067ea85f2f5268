"""The ways of driving the arm. Each says whether it is engaged, and where the arm should go."""

from __future__ import annotations

from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import NDArray

from tfp_core.motion import Limits
from tfp_driver.rig import Rig
from tfp_recorder.parameters import TeleopSettings
from tfp_recorder.teleop.gamepad import Gamepad
from tfp_recorder.teleop.jogging import Jogger
from tfp_recorder.teleop.keyboard import KeyJog
from tfp_recorder.teleop.leader import LeaderMapping, LeaderPose

Joints = NDArray[np.float64]

CLUTCH_KEY = "c"
# Long enough for the arm to arrive, and for a terminal to begin repeating a held key.
_KEY_LINGER_S = 0.75
_KEY_REPEAT_S = 0.25
_GRIPPER_M_S = 0.06
_LEADER_SILENCE_S = 0.3
# A jog waits for an arm that is this far behind, so that it stops soon after the operator does.
_MAX_LEAD = np.array([0.15] * 6 + [0.015])


class Control(ABC):
    """`now_s` is the steady clock, and `dt_s` is on the arm's clock, which may be simulated."""

    # What the operator must do to drive.
    hint = ""

    def __init__(self) -> None:
        self.engaged = False

    def press(self, key: str, now_s: float) -> None:  # noqa: B027
        """A key from the console."""

    def move(self, pose: LeaderPose, now_s: float) -> None:  # noqa: B027
        """A reading of the leader."""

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
    def _target(self, commanded: Joints, dt_s: float, now_s: float) -> Joints | None: ...

    @abstractmethod
    def _drop(self) -> None:
        """Forget the operator's wish, so that the arm stays still until they act again."""


class _Jogging(Control):
    def __init__(self, jogger: Jogger) -> None:
        super().__init__()
        self._jogger = jogger
        self._last = np.zeros(len(_MAX_LEAD))

    def _jog(self, commanded: Joints, twist: Joints, dt_s: float) -> Joints:
        if not self.engaged:
            self._jogger.reset(commanded)
            self._last = commanded
        target = self._jogger.step(twist, dt_s)
        lead, last_lead = np.abs(target - commanded), np.abs(self._last - commanded)
        if ((lead > _MAX_LEAD) & (lead > last_lead)).any():
            self._jogger.reset(self._last)
        else:
            self._last = target
        return self._last


class KeyboardControl(_Jogging):
    hint = "press a jog key"

    def __init__(self, jogger: Jogger, top_speeds: Joints) -> None:
        super().__init__(jogger)
        self.keys = KeyJog(top_speeds)
        self._idle_s = _KEY_LINGER_S

    def press(self, key: str, now_s: float) -> None:
        self.keys.press(key)

    def _target(self, commanded: Joints, dt_s: float, now_s: float) -> Joints | None:
        self._idle_s = 0.0 if self.keys.pending else self._idle_s + dt_s
        if self._idle_s >= _KEY_LINGER_S:
            return None
        twist = self.keys.twist(dt_s) if dt_s > 0 else np.zeros_like(commanded)
        return self._jog(commanded, twist, dt_s)

    def _drop(self) -> None:
        self.keys.clear()
        self._idle_s = _KEY_LINGER_S


class _PadGrip:
    """The pad's dead-man, which must be pressed afresh after anything else has stopped the arm."""

    def __init__(self, pad: Gamepad) -> None:
        self._pad, self._fresh = pad, False

    def drop(self) -> None:
        self._fresh = not self._pad.deadman

    def held(self, now_s: float) -> bool:
        if not self._pad.deadman or not self._pad.connected(now_s):
            self._fresh = self._pad.connected(now_s)
            return False
        return self._fresh


class GamepadControl(_Jogging):
    hint = "hold LB"

    def __init__(self, jogger: Jogger, top_speeds: Joints, pad: Gamepad) -> None:
        super().__init__(jogger)
        self._top_speeds, self._pad, self._grip = top_speeds, pad, _PadGrip(pad)

    def _target(self, commanded: Joints, dt_s: float, now_s: float) -> Joints | None:
        held = self._grip.held(now_s)
        # A stick that is stuck, or a trigger taken for one, would move the arm at once.
        off_centre = held and not self.engaged and not self._pad.centred
        self.hint = "centre the sticks" if off_centre else GamepadControl.hint
        if off_centre or not held:
            return None
        return self._jog(commanded, self._pad.deflection() * self._top_speeds, dt_s)

    def _drop(self) -> None:
        self._grip.drop()


class KeyClutch:
    """The clutch key as a switch, or, with `hold`, as a dead-man that lasts while it repeats."""

    def __init__(self, hold: bool) -> None:
        self._hold, self._on = hold, False
        self._pressed_s, self._lasts_s = -np.inf, _KEY_LINGER_S

    def press(self, now_s: float) -> None:
        if now_s - self._pressed_s > self._lasts_s:
            self._on, self._lasts_s = self._hold or not self._on, _KEY_LINGER_S
        else:
            self._lasts_s = _KEY_REPEAT_S
        self._pressed_s = now_s

    def drop(self) -> None:
        self._on = False

    def held(self, now_s: float) -> bool:
        return self._on and (not self._hold or now_s - self._pressed_s <= self._lasts_s)


class LeaderControl(Control):
    """`deadman` is "none" (the clutch key is a switch), "key" or "gamepad"."""

    def __init__(self, limits: Limits, deadman: str, pad: Gamepad) -> None:
        super().__init__()
        self._limits = limits
        self._key = KeyClutch(hold=deadman == "key")
        self._clutch = _PadGrip(pad) if deadman == "gamepad" else self._key
        self._usual_hint = {"none": "press c", "key": "hold c", "gamepad": "hold LB"}[deadman]
        self.hint = self._usual_hint
        self._pose: LeaderPose | None = None
        self._heard_s = -np.inf
        self._mapping: LeaderMapping | None = None

    def press(self, key: str, now_s: float) -> None:
        if key == CLUTCH_KEY:
            self._key.press(now_s)

    def move(self, pose: LeaderPose, now_s: float) -> None:
        if not self.connected(now_s):
            self._drop()
        self._pose, self._heard_s = pose, now_s

    def connected(self, now_s: float) -> bool:
        return now_s - self._heard_s <= _LEADER_SILENCE_S

    def _target(self, commanded: Joints, dt_s: float, now_s: float) -> Joints | None:
        if self._pose is None or not self.connected(now_s):
            self._drop()
            return None
        if not self._clutch.held(now_s):
            self._mapping = None
            return None
        self._mapping = self._mapping or LeaderMapping(self._limits, self._pose, commanded)
        target = self._mapping.follow(self._pose)
        self.hint = self._usual_hint
        if target is None:
            self._drop()
            self.hint = f"the leader's reading jumped; check it, then {self._usual_hint}"
        return target

    def _drop(self) -> None:
        self._clutch.drop()
        self._mapping = None


def make_control(settings: TeleopSettings, rig: Rig, pad: Gamepad) -> Control:
    if settings.teleop in ("leader", "topic"):
        return LeaderControl(rig.motion_limits(), settings.deadman, pad)
    jogger = Jogger(rig)
    speeds = np.array([*[settings.jog_speed_m_s] * 3, *[settings.jog_turn_rad_s] * 3, _GRIPPER_M_S])
    if settings.teleop == "gamepad":
        return GamepadControl(jogger, speeds, pad)
    return KeyboardControl(jogger, speeds)
