"""Running a scene's scripted demonstrator."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from tfp_sim.a1 import ACTUATION_DELAY_S, ARM_JOINT_NAMES, Kinematics, motion_limits
from tfp_sim.scenes import Scene
from tfp_sim.script import CAREFUL, COMMAND_PERIOD_S, Manner, Script, ease

_ARM = len(ARM_JOINT_NAMES)
_REST_S = 1.2
_PUSH_M = (0.006, 0.014)
_PUSH_GAP_S = (0.3, 2.5)
# A quick shove, then a slower recovery.
_PUSH_SHAPE = np.concatenate([ease(np.linspace(0, 1, 20)), ease(np.linspace(1, 0, 40))])
_TREMOR_HZ = (2.0, 4.0)
_WANDER_HZ = (0.05, 0.15)


def demonstrate(scene: Scene, seed: int, manner: Manner = CAREFUL) -> Iterator[NDArray[np.float64]]:
    """Reset `scene` and solve it, yielding each command at the `scene.time_s` when it is sent.

    Pushes, lag and tracking error act on the arm. The commands know nothing of them.
    """
    scene.reset(seed)
    rng = np.random.default_rng([seed, 1])  # a stream apart from the scene's own
    script = Script(scene.joint_positions(), scene.kinematics)
    scene.demonstrate(script, manner, rng)
    script.wait(_REST_S)

    commands = np.array(script.commands)
    offsets = _pushes(script, scene.kinematics, rng)
    tremor = sum(_waves(len(commands), _TREMOR_HZ, rng) for _ in range(2))
    commands[:, :_ARM] += manner.tremor_rad * tremor
    offsets[:, :_ARM] += manner.tracking_error_rad * _waves(len(commands), _WANDER_HZ, rng)
    limits = motion_limits()
    commands = commands.clip(limits.lower, limits.upper)

    late_steps = max(0, round((manner.lag_s - ACTUATION_DELAY_S) / COMMAND_PERIOD_S))
    for step, command in enumerate(commands):
        yield command
        # To a position servo, an offset on its target is the same as an outside torque.
        scene.step(commands[max(0, step - late_steps)] + offsets[step], COMMAND_PERIOD_S)


def _waves(
    steps: int, band_hz: tuple[float, float], rng: np.random.Generator
) -> NDArray[np.float64]:
    """A unit sine for each arm joint, (steps, 6), that fades in over the first second."""
    time_s = np.arange(steps)[:, None] * COMMAND_PERIOD_S
    cycles = rng.uniform(*band_hz, _ARM) * time_s + rng.random(_ARM)
    return ease(time_s.clip(0, 1)) * np.sin(2 * np.pi * cycles)


def _overlaps(start: int, end: int, spans: list[range]) -> bool:
    return any(start < span.stop and span.start < end for span in spans)


def _pushes(
    script: Script, kinematics: Kinematics, rng: np.random.Generator
) -> NDArray[np.float64]:
    """Joint offsets that shove the tool about 1 cm now and then, at times that tell nothing."""
    offsets = np.zeros((len(script.commands), len(script.commands[0])))
    end = 0
    while True:
        start = end + round(rng.uniform(*_PUSH_GAP_S) / COMMAND_PERIOD_S)
        end = start + len(_PUSH_SHAPE)
        if end > len(offsets):
            return offsets
        if _overlaps(start, end, script.delicate_steps):
            continue
        direction = rng.normal(size=3)
        if _overlaps(start, end, script.timed_steps):
            direction[2] = 0
        shove = direction / np.linalg.norm(direction) * rng.uniform(*_PUSH_M)
        joints = script.commands[(start + end) // 2]
        position, rotation = kinematics.tool_pose(joints)
        pushed = kinematics.reach(position + shove, joints, rotation[:, 2])
        offsets[start:end] = np.outer(_PUSH_SHAPE, pushed - joints)
