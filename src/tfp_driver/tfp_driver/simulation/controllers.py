"""Strict models of ros2_controllers, for the simulator and the mock arm.

They follow the source of releases 2.54.0 (Humble) and 4.42.1 (Jazzy) with default parameters,
and the stricter one where the two differ. Like the real ones, they only log a refusal, and they
check neither limits nor, in a trajectory, NaN.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tfp_core.sensing.stamps import stamp_ns, to_s

Vector = NDArray[np.float64]

_FLOAT_EPSILON = float(np.finfo(np.float32).eps)


class ControllerModel(ABC):
    """Turns messages into targets for the servos of `joints`."""

    def __init__(self, joints: Sequence[str], log: Callable[[str], None]) -> None:
        self.joints = tuple(joints)
        self.active = True  # An inactive controller still subscribes, and ignores what comes.
        self._log = log
        self._target: Vector | None = None

    @abstractmethod
    def receive(self, message: Any, now_ns: int) -> None: ...

    def update(self, now_ns: int, position: Vector, velocity: Vector) -> Vector | None:
        """The servos' targets for the measured state. None if nothing has commanded them."""
        return self._target


class _Point(NamedTuple):
    time_ns: int
    position: Vector
    velocity: Vector | None


class TrajectoryController(ControllerModel):
    """`joint_trajectory_controller` on its topic. Accelerations are checked, but not followed."""

    def __init__(self, joints: Sequence[str], log: Callable[[str], None]) -> None:
        super().__init__(joints, log)
        self._incoming: Any = None
        self._points: list[_Point] = []
        self._joined: _Point | None = None

    def receive(self, message: Any, now_ns: int) -> None:
        if refusal := self._refusal(message, now_ns):
            self._log(f"Trajectory refused: {refusal}.")
        elif self.active:
            self._incoming = message

    def _refusal(self, message: Any, now_ns: int) -> str:
        points = message.points
        count = len(self.joints)
        if len(message.joint_names) != count or not set(message.joint_names) <= set(self.joints):
            return f"its joints are not the controller's, {list(self.joints)}"
        if not points:
            return "it has no points"
        if any(abs(speed) > _FLOAT_EPSILON for speed in points[-1].velocities):
            return "its last point moves"  # Humble's default allows this.
        start_ns = stamp_ns(message.header.stamp)
        times_ns = [stamp_ns(point.time_from_start) for point in points]
        if start_ns and start_ns + times_ns[-1] < now_ns:
            return "it ends in the past"
        if any(later <= earlier for earlier, later in pairwise(times_ns)):
            return "its times do not strictly increase"
        for point in points:
            optional = {len(point.velocities), len(point.accelerations)}
            if len(point.positions) != count or not optional <= {0, count}:
                return "a point does not have one value for each joint"
            if len(point.effort):
                return "it has efforts"
        return ""

    def update(self, now_ns: int, position: Vector, velocity: Vector) -> Vector | None:
        if self._incoming is not None:
            self._replace(self._incoming, now_ns)
            self._incoming = None
            # Nothing is kept of the old trajectory, not even its last command.
            self._joined = _Point(now_ns, position.copy(), velocity.copy())
        if self._joined is None:
            return None
        passed = bisect_right([point.time_ns for point in self._points], now_ns)
        if passed == len(self._points):
            return self._points[-1].position
        before = self._points[passed - 1] if passed else self._joined
        return _interpolate(before, self._points[passed], now_ns)

    def _replace(self, message: Any, now_ns: int) -> None:
        start_ns = stamp_ns(message.header.stamp) or now_ns
        order = np.argsort([self.joints.index(name) for name in message.joint_names])
        self._points = [
            _Point(
                start_ns + stamp_ns(point.time_from_start),
                np.array(point.positions)[order],
                np.array(point.velocities)[order] if len(point.velocities) else None,
            )
            for point in message.points
        ]


def _interpolate(start: _Point, end: _Point, now_ns: int) -> Vector:
    """A cubic spline where both points have velocities, and otherwise a line."""
    share = (now_ns - start.time_ns) / (end.time_ns - start.time_ns)
    rise = end.position - start.position
    line = start.position + share * rise
    if start.velocity is None or end.velocity is None:
        return line
    span_s = to_s(end.time_ns - start.time_ns)
    bend = (1 - share) * (start.velocity * span_s - rise) - share * (end.velocity * span_s - rise)
    return line + share * (1 - share) * bend


class ForwardController(ControllerModel):
    """`forward_position_controller`: bare numbers in the order of `joints`, passed on at once."""

    def receive(self, message: Any, now_ns: int) -> None:
        values = np.array(message.data, np.float64)
        if not np.isfinite(values).all():
            self._log("Command dropped: a value is not finite.")
        elif self.active and len(values) != len(self.joints):
            # Its update returns an error, on which Jazzy's controller manager deactivates it.
            self._log(f"Deactivated: got {len(values)} values for {len(self.joints)} joints.")
            self.active = False
        elif self.active:
            self._target = values


class JointStateController(ControllerModel):
    """Hardware that takes a `JointState` by name, as simulators and vendors' nodes do."""

    def receive(self, message: Any, now_ns: int) -> None:
        given = dict(zip(message.name, message.position, strict=False))
        values = np.array([given.get(joint, np.nan) for joint in self.joints])
        if not np.isfinite(values).all():
            self._log(f"Command dropped: it needs a position for each of {list(self.joints)}.")
        elif self.active:
            self._target = values


class GripperController(ControllerModel):
    """Either gripper action controller. Each goal takes the place of the last."""

    def accepts(self, goal: Any) -> bool:
        count = np.size(goal.command.position)
        if count != 1:
            self._log(f"Goal rejected: it has {count} positions, not one.")
        return count == 1

    def receive(self, message: Any, now_ns: int) -> None:
        if self.active:
            self._target = np.array(message.command.position, np.float64).reshape(1)
