"""One measurement of the whole arm, out of the messages of any number of publishers."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from tfp_core.arm import Arm
from tfp_core.sensing.joints import named_positions
from tfp_core.sensing.stamps import stamp_ns, to_ns
from tfp_driver.links.base import Feedback

# Two publishers that differ by this share of a joint's range, or of a turn, cannot both be right.
_DISAGREEMENT = 0.05


@dataclass(frozen=True)
class _Reading:
    position: float
    velocity: float
    stamp_ns: int
    heard_ns: int
    names: list[str]  # Of its message. They are all that tells one publisher from another.


class FeedbackMerger:
    """Keeps each joint's latest reading by name.

    The messages that carry the arm's first joint set the pace and the stamp of `feedback`.
    """

    def __init__(self, arm: Arm, timeout_s: float, source: str) -> None:
        self.feedback: Feedback | None = None
        self._joints = arm.joint_names
        ranges = np.minimum(arm.limits.upper - arm.limits.lower, math.tau)
        self._tolerances = dict(zip(self._joints, (_DISAGREEMENT * ranges).tolist(), strict=True))
        self._timeout_s = timeout_s
        self._source = source
        self._readings: dict[str, _Reading] = {}
        self._other_names: list[str] = []
        self._disputed: dict[str, int] = {}  # When each joint was last in dispute.

    def take(self, message: Any, ros_ns: int, steady_ns: int) -> None:
        """Take a `JointState`. One without a stamp gets `ros_ns`."""
        names = list(message.name)
        stamp = stamp_ns(message.header.stamp) or ros_ns
        positions = named_positions(message)
        velocities = dict(zip(names, message.velocity, strict=False))
        led = False
        for joint in self._joints:
            if joint in positions:
                velocity = velocities.get(joint, math.nan)
                reading = _Reading(positions[joint], velocity, stamp, steady_ns, names)
                led |= self._note(joint, reading) and joint == self._joints[0]
        if len(self._readings) < len(self._joints):
            self._other_names = sorted({*self._other_names, *names})[:50]
        elif led:
            readings = [self._readings[joint] for joint in self._joints]
            position = np.array([reading.position for reading in readings])
            speeds = np.array([reading.velocity for reading in readings])
            self.feedback = Feedback(stamp, position, speeds if np.isfinite(speeds).all() else None)

    def _note(self, joint: str, reading: _Reading) -> bool:
        if (last := self._readings.get(joint)) is not None:
            gap = math.remainder(reading.position - last.position, math.tau)  # It may wrap.
            if abs(gap) > self._tolerances[joint] and reading.names != last.names:
                self._disputed[joint] = reading.heard_ns
            if reading.stamp_ns == last.stamp_ns:  # A frozen publisher is as good as silent.
                return False
        self._readings[joint] = reading
        return True

    def unfit(self, steady_ns: int) -> str:
        """Why the feedback cannot be trusted now, or nothing."""
        if missing := [joint for joint in self._joints if joint not in self._readings]:
            if not self._other_names:
                return (
                    f"no feedback has come on {self._source}; start the robot, or correct "
                    "ros2_control.joint_states in the rig"
                )
            return (
                f"{self._source} has no position for {', '.join(missing)} (it names "
                f"{', '.join(self._other_names)}); correct the rig's joints, or add the topic "
                "that has them to ros2_control.joint_states"
            )
        oldest_ns = steady_ns - to_ns(self._timeout_s)
        if silent := [j for j in self._joints if self._readings[j].heard_ns < oldest_ns]:
            return (
                f"no feedback for {', '.join(silent)} on {self._source} for over "
                f"{self._timeout_s:g} s; check the robot's driver and its joint_state_broadcaster"
            )
        if disputed := [joint for joint, last_ns in self._disputed.items() if last_ns >= oldest_ns]:
            return (
                f"two publishers on {self._source} disagree about {', '.join(disputed)}; stop the "
                "one that does not measure them, such as a joint_state_publisher"
            )
        if self.feedback is None:
            return f"the feedback on {self._source} is not complete yet; try again"
        return ""
