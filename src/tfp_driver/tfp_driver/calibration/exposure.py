"""Chooses a camera's exposure by trying several."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import typer

from tfp_core.config.ranges import Within
from tfp_core.errors import TfpError
from tfp_driver.calibration.prompts import choose, enter, number
from tfp_ros.cameras import CameraSection, open_source

# Lamps flicker at twice the mains frequency, which a whole number of periods averages out.
_FLICKER_PERIODS = (0.125, 0.25, 0.5, 1, 2)  # Any longer would blur a moving arm.
_SETTLING_FRAMES = 12
_MID_GREY = 118
_DARK = 60
_WHITE = 250
_MAX_BURNT = 0.05


@dataclass(frozen=True)
class Trial:
    """The picture at one exposure."""

    exposure_s: float
    brightness: float  # The mean, of 255.
    burnt: float  # The share of pixels with a channel at its top.


def try_exposure(section: CameraSection, exposure_s: float) -> Trial:
    locked = section.model_copy(update={"exposure_s": exposure_s})
    with contextlib.closing(open_source(locked, reset=False)) as source:
        frames = [frame for _ in range(_SETTLING_FRAMES) if (frame := source.read()) is not None]
    if not frames:
        raise TfpError("it sends no frames. Check its cable, and close what else uses it.")
    rgb = frames[-1].rgb
    return Trial(exposure_s, float(rgb.mean()), float(np.mean(rgb.max(axis=2) >= _WHITE)))


def best(trials: Sequence[Trial], flicker_s: float) -> Trial:
    """Nearest to mid-grey with few pixels burnt out, and free of flicker if any such is."""
    unburnt = [trial for trial in trials if trial.burnt <= _MAX_BURNT] or [trials[0]]
    steady = [trial for trial in unburnt if trial.exposure_s >= flicker_s] or unburnt
    return min(steady, key=lambda trial: abs(trial.brightness - _MID_GREY))


def _lock(name: str, section: CameraSection, flicker_s: float) -> CameraSection:
    enter(f"Let camera '{name}' see the task's objects in the light of your takes. Press Enter.")
    exposures_s = [min(flicker_s * periods, 1 / section.rate_hz) for periods in _FLICKER_PERIODS]
    trials = [try_exposure(section, exposure_s) for exposure_s in sorted(set(exposures_s))]
    for trial in trials:
        typer.echo(
            f"{trial.exposure_s * 1000:6.2f} ms: brightness {trial.brightness:3.0f} of 255, "
            f"{trial.burnt:4.0%} burnt out"
        )
    chosen = best(trials, flicker_s)
    if chosen.brightness < _DARK:
        typer.echo("The picture is dark. Add even light, and keep windows out of the view.")
    if chosen.exposure_s < flicker_s:
        typer.echo("Mains lamps may flicker in so short an exposure. If they do, use less light.")
    frame_ms = Within(0.1, 1000 / section.rate_hz, "milliseconds")
    exposure_ms = number("Exposure in milliseconds", chosen.exposure_s * 1000, frame_ms)
    return section.model_copy(update={"exposure_s": round(exposure_ms / 1000, 5)})


def lock_exposures(cameras: dict[str, CameraSection]) -> dict[str, CameraSection]:
    """The cameras with exposure and white balance locked. Nothing else may have them open."""
    for name in (name for name, section in cameras.items() if section.kind == "external"):
        typer.echo(f"Lock the exposure and white balance of '{name}' in its own driver.")
    ours = {name: section for name, section in cameras.items() if section.kind != "external"}
    if not ours:
        return {}
    flicker_s = 0.5 / int(choose("Mains frequency in Hz", ("50", "60")))
    kelvin = number("The lamps' colour temperature in kelvin", 4600, Within(2000, 10000, "kelvin"))
    for name, section in ours.items():
        try:
            balanced = section.model_copy(update={"white_balance_k": round(kelvin)})
            ours[name] = _lock(name, balanced, flicker_s)
        except TfpError as error:
            raise TfpError(f"Camera '{name}': {error}") from error
    return ours
