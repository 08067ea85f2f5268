"""Decides which of the joint tracker's outputs reach the motors, and holds when none may."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

# The vendor packs values into 16 bits without clamping, so anything absurd would wrap around.
_MAX_POSITION_RAD = 3.5
_MAX_VELOCITY_RAD_S = 26.0
_MAX_STROKE_MM = 200.0
_PLAUSIBLE_SPEED_RAD_S = 3.0
_REPEAT_AFTER_S = 0.03
_RELEASE_AFTER_S = 1.0


@dataclass(frozen=True)
class GateSettings:
    """The rig's `tracker` section, which describes each."""

    alignment_rad: float = 0.05
    max_gap_rad: float = 0.5
    max_jump_rad: float = 0.15
    timeout_s: float = 0.25
    max_kp: float = 500.0
    max_kd: float = 200.0
    max_torque_nm: float = 40.0


@dataclass(frozen=True)
class MotorCommand:
    """The fields of the vendor's `ArmControl`."""

    p_des: Sequence[float]
    v_des: Sequence[float]
    kp: Sequence[float]
    kd: Sequence[float]
    t_ff: Sequence[float]
    mode: int = 0


def _gap(first: Sequence[float] | None, second: Sequence[float] | None) -> float:
    if first is None or second is None:
        return math.inf
    return max(abs(first[joint] - second[joint]) for joint in range(6))


def _six_within(values: Sequence[float], lowest: float, highest: float) -> bool:
    return len(values) == 6 and all(lowest <= value <= highest for value in values)


class Gate:
    """Sends nothing to the arm until a grant, and from then on holds it while it stays put.

    A grant is a number that the driver changes at every enable. Any problem voids it and freezes
    the target, so only a new enable moves the arm again. Times are steady seconds.
    """

    def __init__(self, settings: GateSettings, lease_s: float) -> None:
        self.settings = settings
        self._lease_s = lease_s
        self.grant = 0  # The last one seen.
        self.problem = ""  # Why that grant is void.
        self.stroke_mm: float | None = None
        self._measured: Sequence[float] | None = None
        self._target: Sequence[float] | None = None
        self._held: MotorCommand | None = None  # The last that went to the arm.
        self._open = False
        self._objection = ""  # To the tracker's last output.
        self._measured_s = self._commanded_s = self._staged_s = self._forwarded_s = -math.inf
        self._far_since_s: float | None = None
        self._sag_rad = 0.0  # From the hold to the arm, when it was last seen near.
        self._strayed_rad = 0.0  # How far the tracker's output has been running from its target.
        self._relieved = False  # The hold has given way, under this grant.

    @property
    def held_target(self) -> Sequence[float]:
        """What the arm is being held at. Empty if it is not."""
        return [] if self._held is None or self._target is None else self._target

    @property
    def tracker_target(self) -> Sequence[float] | None:
        """Before a grant this is the measured pose, which undoes the tracker's start-up move."""
        return self._measured if self._target is None else self._target

    @property
    def _granted(self) -> bool:
        return self.grant != 0 and not self.problem

    def not_ready(self, now_s: float) -> str:
        """Why a new grant would be void at once, or nothing."""
        if now_s - self._staged_s > self.settings.timeout_s:
            return (
                "the joint tracker is silent; start it with its output remapped to the staging "
                "topic (a cold start takes about 10 s)"
            )
        return self._objection

    def void(self, problem: str) -> None:
        """Take no more targets under the present grant, if there is a `problem`."""
        if self._granted:
            self.problem = problem

    def measure(self, position: Sequence[float], now_s: float) -> None:
        """Take validated feedback."""
        last = self._measured
        elapsed_s = now_s - self._measured_s
        self._measured = position
        self._measured_s = now_s
        if self._held is None:
            return
        settings = self.settings
        gap = _gap(self._held.p_des, position)
        unseen = elapsed_s > _RELEASE_AFTER_S or self._far_since_s is not None
        # An arm that was out of sight may have lost power and sunk. The old hold would jerk it.
        sunk = unseen and gap > self._sag_rad + 2 * settings.alignment_rad
        if gap <= settings.max_gap_rad and not sunk:
            self._far_since_s = None
            self._sag_rad = gap
        elif self._far_since_s is not None:
            if now_s - self._far_since_s > _RELEASE_AFTER_S:
                self._held = self._target = self._far_since_s = None
        elif unseen or self._relieved or _gap(last, position) > self._plausible_rad(elapsed_s):
            self._far_since_s = now_s
            self._close("the arm is far from its last command; was it unpowered, or forced?")
        else:
            # Seen all the way, so it is blocked or pushed. Give way once, and go on holding.
            pairs = ((self._held.p_des[joint], position[joint]) for joint in range(6))
            eased = [at if abs(at - held) > gap / 2 else held for held, at in pairs]
            self._held = replace(self._held, p_des=eased)
            self._relieved = True
            self._close("tracking error: the arm is far from its command; look for a collision")

    def _plausible_rad(self, elapsed_s: float) -> float:
        return self.settings.max_jump_rad + _PLAUSIBLE_SPEED_RAD_S * elapsed_s

    def command(self, target: Sequence[float], stroke_mm: float, grant: int, now_s: float) -> None:
        """Take the driver's target. A `grant` of 0 means that it has never been enabled."""
        self._check_lease(now_s)
        if grant == 0:
            return
        if grant != self.grant:
            self.grant = grant
            self.problem = ""
            self._relieved = False
            self.void(self.not_ready(now_s))
            gap = min(_gap(target, self._measured), _gap(target, self._target))
            if gap > self.settings.alignment_rad:
                self.void(f"the first target is {gap:.3f} rad from the arm")
        elif _gap(target, self._target) > self.settings.max_gap_rad:
            self.void("the driver's target leapt")
        in_range = _six_within(target, -_MAX_POSITION_RAD, _MAX_POSITION_RAD)
        if not (in_range and 0 <= stroke_mm <= _MAX_STROKE_MM):
            self.void("the driver's target is out of range")
        if self._granted:
            self._target = target
            self.stroke_mm = stroke_mm
            self._commanded_s = now_s

    def stage(self, output: MotorCommand, now_s: float) -> MotorCommand | None:
        """Judge one output of the tracker. Returns what to send to the arm."""
        elapsed_s = now_s - self._staged_s
        self._staged_s = now_s
        self._objection = (
            self._malformed(output)
            or self._misplaced(output.p_des, now_s)
            or self._straying(output.p_des, elapsed_s)
        )
        if self._objection:
            if self._open:
                self._close(self._objection)
            return None
        self._open = self._open or self._granted
        if not self._open:
            return None
        self._held = output
        self._forwarded_s = now_s
        return output

    def tick(self, now_s: float) -> MotorCommand | None:
        """Judge silences. Returns a hold to send to the arm, when the tracker supplies none."""
        self._check_lease(now_s)
        if (self._open or self._granted) and now_s - self._staged_s > self.settings.timeout_s:
            self._close("the joint tracker went silent")
        if self._held is None or self._far_since_s is not None:
            return None
        if now_s - self._forwarded_s < _REPEAT_AFTER_S:
            return None
        return replace(self._held, v_des=(0.0,) * 6)

    def _check_lease(self, now_s: float) -> None:
        if now_s - self._commanded_s > self._lease_s:
            self.void(f"no command came for {self._lease_s:g} s, so the lease ran out")

    def _close(self, problem: str) -> None:
        self.void(problem)
        self._open = False
        self._target = None if self._held is None else self._held.p_des

    def _malformed(self, output: MotorCommand) -> str:
        settings = self.settings
        for name, lowest, highest in (
            ("p_des", -_MAX_POSITION_RAD, _MAX_POSITION_RAD),
            ("v_des", -_MAX_VELOCITY_RAD_S, _MAX_VELOCITY_RAD_S),
            ("kp", 0, settings.max_kp),
            ("kd", 0, settings.max_kd),
            ("t_ff", -settings.max_torque_nm, settings.max_torque_nm),
        ):
            if not _six_within(getattr(output, name), lowest, highest):
                return f"the joint tracker's {name} is not six values in {lowest:g} to {highest:g}"
        return "" if output.mode == 0 else f"the joint tracker asks for control mode {output.mode}"

    def _misplaced(self, position: Sequence[float], now_s: float) -> str:
        settings = self.settings
        step = _gap(position, None if self._held is None else self._held.p_des)
        if self._far_since_s is not None:
            return "the arm is far from its last command"
        if not self._open:
            gap = min(_gap(position, self._measured), step)
            if gap > settings.alignment_rad:
                return f"the joint tracker's output is still {gap:.2f} rad from the arm"
        elif step > self._plausible_rad(now_s - self._forwarded_s):
            return f"the joint tracker's output jumped by {step:.2f} rad; did it restart?"
        elif _gap(position, self._target) > settings.max_gap_rad:
            return "the joint tracker's output left its target"
        return ""

    def _straying(self, position: Sequence[float], elapsed_s: float) -> str:
        """At 550 outputs a second, even the tracker's top speed makes no step that is a jump."""
        if not self._open or self._held is None:
            self._strayed_rad = 0.0
            return ""
        away_rad = _gap(position, self._target) - _gap(self._held.p_des, self._target)
        forgiven_rad = _PLAUSIBLE_SPEED_RAD_S * elapsed_s
        self._strayed_rad = max(self._strayed_rad + away_rad - forgiven_rad, 0.0)
        if self._strayed_rad > self.settings.max_jump_rad:
            return "the joint tracker's output runs from its target; does another node send it one?"
        return ""
