"""Running a scene's scripted demonstrator."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from tfp_core.arm import Arm, Kinematics
from tfp_sim.scenes import Scene
from tfp_sim.script import CAREFUL, COMMAND_PERIOD_S, Demonstrator, Script, ease

_REST_S = 1.2
_PUSH_M = (0.006, 0.014)
_PUSH_GAP_S = (0.3, 2.5)
# A quick shove, then a slower recovery.
_PUSH_SHAPE = np.concatenate([ease(np.linspace(0, 1, 20)), ease(np.linspace(1, 0, 40))])
_TREMOR_HZ = (2.0, 4.0)
_WANDER_HZ = (0.05, 0.15)


def demonstrate(
    scene: Scene, seed: int, manner: Demonstrator = CAREFUL
) -> Iterator[NDArray[np.float64]]:
    """Reset `scene` and solve it, yielding each command at the `scene.time_s` when it is sent.

    Pushes, lag and tracking error act on the arm. The commands know nothing of them.
    """
    demonstrator = manner  # The argument keeps its released name.
    scene.reset(seed)
    rng = np.random.default_rng([seed, 1])  # a stream apart from the scene's own
    script = Script(scene.joint_positions(), scene.kinematics)
    scene.demonstrate(script, demonstrator, rng)
    script.wait(_REST_S)

    commands = np.array(script.commands)
    offsets = _pushes(script, scene.kinematics, rng)
    arm = scene.arm
    tremor = sum(_waves(arm, len(commands), _TREMOR_HZ, rng) for _ in range(2))
    wander = _waves(arm, len(commands), _WANDER_HZ, rng)
    commands[:, : arm.dof] += demonstrator.tremor_rad * tremor
    offsets[:, : arm.dof] += demonstrator.tracking_error_rad * wander
    commands = commands.clip(arm.limits.lower, arm.limits.upper)

    late_steps = max(0, round((demonstrator.lag_s - scene.actuation_delay_s) / COMMAND_PERIOD_S))
    for step, command in enumerate(commands):
        yield command
        # To a position servo, an offset on its target is the same as an outside torque.
        scene.step(commands[max(0, step - late_steps)] + offsets[step], COMMAND_PERIOD_S)


def _waves(
    arm: Arm, steps: int, band_hz: tuple[float, float], rng: np.random.Generator
) -> NDArray[np.float64]:
    """A unit sine for each arm joint, (steps, dof), that fades in. Slides move less."""
    time_s = np.arange(steps)[:, None] * COMMAND_PERIOD_S
    cycles = rng.uniform(*band_hz, arm.dof) * time_s + rng.random(arm.dof)
    return ease(time_s.clip(0, 1)) * np.sin(2 * np.pi * cycles) * arm.scales[: arm.dof]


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
        offsets[start:end] = np.outer(_PUSH_SHAPE, _joint_offset(kinematics, joints, shove))


def _joint_offset(
    kinematics: Kinematics, joints: NDArray[np.float64], shove: NDArray[np.float64]
) -> NDArray[np.float64]:
    """What moves the tool by `shove` and does not tilt it, or else comes nearest to moving it."""
    position, _ = kinematics.tool_pose(joints)
    try:
        return kinematics.reach(position + shove, joints, kinematics.direction(joints)) - joints
    except ValueError:  # The arm has too few joints, or is at the edge of its reach.
        offset = np.zeros_like(joints)
        linear = kinematics.jacobian(joints)[:3]
        offset[: kinematics.arm.dof] = np.linalg.lstsq(linear, shove, rcond=0.1)[0]
        return offset
