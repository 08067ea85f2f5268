"""An arm without physics behind strict controllers, for trying a rig before the hardware."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tfp_core.arm import Arm, Urdf
from tfp_core.errors import TfpError
from tfp_core.sensing.stamps import to_s
from tfp_driver.simulation.controllers import ControllerModel

LAG_S = 0.04
# A joint that nothing commands sinks at this speed, and no further than this, in shares of a
# radian or of a sliding joint's range.
SAG_PER_S = 0.02
MAX_SAG = 0.1
_PICTURE_PIXELS = 64


class JointReport(NamedTuple):
    """What one publisher says."""

    names: list[str]
    positions: list[float]
    velocities: list[float]


class MockArm:
    """Every movable joint of a URDF, with servos that trail their targets by `LAG_S`."""

    def __init__(self, urdf: Urdf, controllers: Sequence[ControllerModel], now_ns: int) -> None:
        self.urdf = urdf
        self.controllers = controllers
        arm = Arm.from_urdf(urdf)
        self.joint_names = arm.joint_names
        self._limits = arm.limits
        commanded = [urdf.independent(name).name for c in controllers for name in c.joints]
        if len(set(commanded)) < len(commanded):
            raise TfpError("Two controllers cannot claim one joint. Name each joint once.")
        self._indices = [[self.joint_names.index(name) for name in c.joints] for c in controllers]
        self._scale = np.minimum(arm.limits.upper - arm.limits.lower, 1.0)
        self.position = (arm.limits.lower + arm.limits.upper) / 2
        self.velocity = np.zeros_like(self.position)
        self._floor = self.position - MAX_SAG * self._scale
        self._now_ns = now_ns
        self._noise = np.random.default_rng(0)

    def step(self, now_ns: int) -> None:
        dt_s = to_s(now_ns - self._now_ns)
        if dt_s <= 0:
            return
        self._now_ns = now_ns
        sunk = self.position - SAG_PER_S * self._scale * dt_s
        moved = np.maximum(sunk, np.minimum(self._floor, self.position))
        for controller, own in zip(self.controllers, self._indices, strict=True):
            target = controller.update(now_ns, self.position[own], self.velocity[own])
            if target is not None:
                step = (target - self.position[own]) * -math.expm1(-dt_s / LAG_S)
                longest = self._limits.velocity[own] * dt_s
                moved[own] = self.position[own] + np.clip(step, -longest, longest)
        moved = self._limits.clip(moved)
        self.velocity = (moved - self.position) / dt_s
        self.position = moved

    def reports(self) -> list[JointReport]:
        """One for each controller and one for a wheel: as untidy as a real `joint_states`.

        Names come in reverse alphabetical order, mimic joints come with the joints that they
        follow, and continuous joints wrap at ±π.
        """
        groups = [controller.joints for controller in self.controllers]
        if others := [name for name in self.joint_names if not any(name in g for g in groups)]:
            groups.append(tuple(others))
        return [*map(self._report, groups), JointReport(["caster_wheel"], [0.0], [])]

    def _report(self, joints: Sequence[str]) -> JointReport:
        states = {}
        for name in joints:
            index = self.joint_names.index(name)
            position = float(self.position[index])
            if self.urdf.joints[name].kind == "continuous":
                position = math.remainder(position, math.tau)
            states[name] = (position, float(self.velocity[index]))
        for joint in self.urdf.joints.values():
            if (mimic := joint.mimic) is not None and mimic.joint in joints:
                position, speed = states[mimic.joint]
                position = mimic.multiplier * position + mimic.offset
                states[joint.name] = (position, mimic.multiplier * speed)
        names = sorted(states, reverse=True)
        return JointReport(names, [states[n][0] for n in names], [states[n][1] for n in names])

    def picture(self) -> NDArray[np.uint8]:
        """A camera's stand-in: an RGB bar chart of the joints, with a sensor's noise."""
        pixels = np.arange(_PICTURE_PIXELS) / _PICTURE_PIXELS
        lengths = (1 + np.sin(self.position / self._scale)) / 2
        bars = pixels[None, :] < lengths[(pixels * len(lengths)).astype(int), None]
        chart = np.where(bars[..., None], (240, 160, 40), (30, 30, 60))
        return (chart + self._noise.integers(-3, 4, chart.shape)).astype(np.uint8)
