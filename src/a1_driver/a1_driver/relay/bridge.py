"""The vendor's messages in, validated reports out; joint targets in, gated commands out."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from .gate import Gate, GateSettings, MotorCommand
from .names import ARM_JOINTS

if TYPE_CHECKING:
    # Takes a key of `names.TOPICS` and the fields of its message, but for the header.
    Publish = Callable[[str, dict[str, Any]], None]


@dataclass(frozen=True)
class Report:
    """The newest of everything from the arm, with its age in seconds; None if it never came."""

    stamp_ns: int
    position: Sequence[float]  # Six joints.
    velocity: Sequence[float]
    joints_age_s: float | None
    joints_flaw: str  # Of the last message, if it was unusable.
    stroke_mm: float
    stroke_age_s: float | None
    codes: Sequence[int]
    codes_age_s: float | None
    held_target: Sequence[float]
    held_stroke_mm: float | None
    not_ready: str
    grant: int
    problem: str


class Bridge:
    """The `on_` methods take ROS 1 or ROS 2 messages alike. Times are steady seconds."""

    def __init__(self, settings: GateSettings, lease_s: float, publish: Publish) -> None:
        self.gate = Gate(settings, lease_s)
        self._publish = publish
        self._stamp_ns = 0
        self._flaw = ""
        self._stroke_mm = 0.0
        self._rivals = ""
        self._position: list[float] = []
        self._velocity: list[float] = []
        self._codes: list[int] = []
        self._heard_s: dict[str, float] = {}

    def on_joint_states(self, message: Any, stamp_ns: int, now_s: float) -> None:
        names = list(message.name)
        # After a failed serial read the vendor's driver sends all the names and no values.
        if len(message.position) == 0:
            self._flaw = "feedback is empty, as after a failed serial read; check power and USB"
        elif len(names) != len(message.position) or not set(ARM_JOINTS) <= set(names):
            self._flaw = f"feedback names the joints {names[:10]}, not {list(ARM_JOINTS)}"
        elif stamp_ns in (0, self._stamp_ns):
            self._flaw = "feedback has a zero or repeated stamp"
        else:
            order = [names.index(name) for name in ARM_JOINTS]
            position = [float(message.position[index]) for index in order]
            if not all(map(math.isfinite, position)):
                self._flaw = "feedback holds NaN"
                return
            speeds = message.velocity
            usable = len(speeds) == len(names) and all(map(math.isfinite, speeds))
            self._velocity = [float(speeds[index]) for index in order] if usable else []
            self._position = position
            self._stamp_ns = stamp_ns
            self._flaw = ""
            self._heard_s["joints"] = now_s
            self.gate.measure(position, now_s)

    def on_gripper_stroke(self, message: Any, now_s: float) -> None:
        """The opening comes only from here: the seventh joint value is a motor angle."""
        if len(message.position) > 0 and math.isfinite(message.position[0]):
            self._stroke_mm = float(message.position[0])
            self._heard_s["stroke"] = now_s

    def on_arm_status(self, message: Any, now_s: float) -> None:
        codes = [int(motor.error_code) for motor in message.data.motor_errors]
        if len(codes) >= len(ARM_JOINTS):
            self._codes = codes[:7]
            self._heard_s["codes"] = now_s

    def on_tracker_output(self, message: Any, now_s: float) -> None:
        arrays = (message.p_des, message.v_des, message.kp, message.kd, message.t_ff)
        p_des, v_des, kp, kd, t_ff = ([float(value) for value in array] for array in arrays)
        output = MotorCommand(p_des, v_des, kp, kd, t_ff, int(message.mode))
        self._to_arm(self.gate.stage(output, now_s))

    def note_rivals(self, nodes: Sequence[str]) -> None:
        """Take the other nodes that publish to the arm, which no guard could hold back."""
        self._rivals = ""
        if nodes:
            self._rivals = (
                f"{', '.join(nodes)} also publishes the arm's commands; stop it, or if it is the "
                "joint tracker, remap its output to the staging topic"
            )

    def tick(self, now_s: float) -> None:
        """Feed the tracker and the gripper, and keep the hold going. Call at 100 Hz."""
        gate = self.gate
        gate.void(self._rivals)
        self._to_arm(gate.tick(now_s))
        # A tracker that is wired straight to the arm would act on any target.
        if gate.tracker_target is not None and not (self._rivals and gate.grant == 0):
            target = {"name": list(ARM_JOINTS), "position": list(gate.tracker_target)}
            self._publish("tracker_target", target)
        if gate.stroke_mm is not None:
            self._publish("gripper_command", {"gripper_stroke": float(gate.stroke_mm)})

    def report(self, now_s: float) -> Report:
        gate = self.gate
        ages = {name: now_s - heard_s for name, heard_s in self._heard_s.items()}
        return Report(
            stamp_ns=self._stamp_ns,
            position=self._position,
            velocity=self._velocity,
            joints_age_s=ages.get("joints"),
            joints_flaw=self._flaw,
            stroke_mm=self._stroke_mm,
            stroke_age_s=ages.get("stroke"),
            codes=self._codes,
            codes_age_s=ages.get("codes"),
            held_target=gate.held_target,
            held_stroke_mm=gate.stroke_mm,
            not_ready=self._rivals or gate.not_ready(now_s),
            grant=gate.grant,
            problem=gate.problem,
        )

    def _to_arm(self, command: MotorCommand | None) -> None:
        if command is not None:
            self._publish("arm_command", dict(vars(command)))
