"""How far one recorded signal trails another."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from tfp_core.arm import Arm
from tfp_core.errors import TfpError
from tfp_core.motion import Chunk
from tfp_core.sensing.stamps import NS_PER_S, to_ns

SWAY_RAD = 0.1
SWAY_S = 8.0
MAX_LAG_S = 0.5
MAX_CAMERA_OFFSET_S = 1.2
_MIN_SAMPLES = 20


@dataclass
class Signal:
    """Stamped values, each a number or a row of numbers."""

    stamps_ns: list[int] = field(default_factory=list)
    values: list[float | NDArray[np.floating]] = field(default_factory=list)

    def add(self, stamp_ns: int, value: float | NDArray[np.floating]) -> None:
        if stamp_ns > (self.stamps_ns[-1] if self.stamps_ns else 0):
            self.stamps_ns.append(stamp_ns)
            self.values.append(value)


def swayed_joints(arm: Arm) -> list[int]:
    """The joint nearest the root on the way to each tool, so that every wrist camera moves."""
    names = arm.arm_joint_names
    chains = ([j.name for j in arm.urdf.chain(tool.link) if j.name in names] for tool in arm.tools)
    return sorted({names.index(chain[0]) for chain in chains if chain}) or [0]


def sway(arm: Arm, start: Sequence[float], now_ns: int) -> Chunk:
    """To and fro, within `SWAY_RAD`. It never repeats, so only one shift can fit it."""
    times_s = np.linspace(0, SWAY_S, round(SWAY_S * 20) + 1)
    fade = np.sin(np.pi / 2 * np.clip(np.minimum(times_s, SWAY_S - times_s), 0, 1)) ** 2
    wave = 0.6 * np.sin(2 * np.pi * 0.31 * times_s) + 0.4 * np.sin(2 * np.pi * 0.83 * times_s)
    positions = np.tile(start, (len(times_s), 1))
    joints = swayed_joints(arm)
    positions[:, joints] += np.outer(SWAY_RAD * fade * wave, arm.scales[joints])
    times_ns = now_ns + np.array([to_ns(time_s) for time_s in times_s])
    return Chunk(now_ns, times_ns, arm.joint_names, positions, f"calibration-{now_ns}")


def _best_shift(
    cause: Signal,
    stamps_ns: Sequence[int],
    effects: NDArray[np.float64],
    reach_s: float,
    degree: int,
) -> tuple[float, float]:
    """The s at which a polynomial of cause(t - s) best fits effects(t), and the fit's R²."""
    cause_s = (np.array(cause.stamps_ns) - cause.stamps_ns[0]) / NS_PER_S
    effect_s = (np.array(stamps_ns) - cause.stamps_ns[0]) / NS_PER_S
    values = np.array(cause.values)
    values = (values - values.mean()) / max(values.std(), 1e-9)
    total = np.square(effects - effects.mean(axis=0)).sum()

    def unexplained(shift_s: float) -> float:
        basis = np.vander(np.interp(effect_s - shift_s, cause_s, values), degree + 1)
        return float(np.square(effects - basis @ np.linalg.lstsq(basis, effects, None)[0]).sum())

    coarse_s = min(np.arange(-reach_s, reach_s + 0.01, 0.02), key=unexplained)
    shift_s = min(coarse_s + np.arange(-0.02, 0.0205, 0.001), key=unexplained)
    explained = 1 - unexplained(shift_s) / total if total > 0 else 0.0
    return round(float(shift_s), 3) + 0.0, explained


def actuation_lag_s(commanded: Signal, measured: Signal) -> float:
    """How long after its command a joint gets there."""
    if min(len(commanded.values), len(measured.values)) < _MIN_SAMPLES:
        raise TfpError("joint_commands or joint_states stopped during the sway. Run tfp doctor.")
    positions = np.array(measured.values)[:, None]
    lag_s, explained = _best_shift(commanded, measured.stamps_ns, positions, MAX_LAG_S + 0.1, 1)
    if np.ptp(positions) < SWAY_RAD / 2 or explained < 0.9:
        raise TfpError(
            "The arm did not follow the sway. Check that its motors are powered, and that the "
            "rig's box and limits leave it room."
        )
    if not -0.01 <= lag_s <= MAX_LAG_S:
        raise TfpError(
            f"The arm seems to trail its commands by {lag_s:.3f} s, which cannot be right. Check "
            "that the robot's own software uses this computer's clock."
        )
    return max(lag_s, 0.0)


def camera_offset_s(name: str, frames: Signal, measured: Signal) -> float:
    """What to add to a camera's stamps so that its pictures agree with the measured joint."""
    if len(frames.values) < _MIN_SAMPLES:
        raise TfpError(f"Camera '{name}' sent only {len(frames.values)} frames. Run tfp doctor.")
    pixels = np.array(frames.values, np.float64)
    pixels -= pixels.mean(axis=1, keepdims=True)  # Flicker and exposure move all pixels together.
    pixels -= pixels.mean(axis=0)
    # With one joint moving, the few strongest patterns of change are functions of its angle.
    strengths, patterns = np.linalg.eigh(pixels @ pixels.T)
    changes = patterns[:, -3:] * np.sqrt(np.abs(strengths[-3:]))
    late_s, explained = _best_shift(measured, frames.stamps_ns, changes, MAX_CAMERA_OFFSET_S, 4)
    if explained < 0.7 or abs(late_s) > MAX_CAMERA_OFFSET_S:
        raise TfpError(
            f"Camera '{name}' did not see the sway. It must see the arm or ride on it, with "
            f"nothing else moving, and be off by under {MAX_CAMERA_OFFSET_S:g} s."
        )
    return 0.0 - late_s
