"""A scripted demonstrator's joint commands, built move by move."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tfp_sim.a1 import ACTUATION_DELAY_S, Kinematics

COMMAND_PERIOD_S = 0.01


@dataclass(frozen=True)
class Manner:
    """How well the demonstrator works, and how well its arm follows."""

    lead_in_s: tuple[float, float] = (0.3, 1.5)
    longest_pause_s: float = 0.0
    hold_spread_s: float = 0.0
    tremor_rad: float = 0.0  # root mean square, in the commands
    lag_s: float = ACTUATION_DELAY_S  # from a command to the arm, the servos' own included
    tracking_error_rad: float = 0.0  # each joint wanders this far either side of its command

    def pause_s(self, rng: np.random.Generator) -> float:
        """The length of a hesitation, which half of the time is none."""
        return float(rng.uniform(0.3, 1) * self.longest_pause_s * (rng.random() < 0.5))

    def hold_error_s(self, rng: np.random.Generator) -> float:
        return float(rng.uniform(-1, 1) * self.hold_spread_s)


CAREFUL = Manner()
SLOPPY = Manner(
    lead_in_s=(1.0, 3.0),
    longest_pause_s=0.8,
    hold_spread_s=0.3,
    tremor_rad=0.003,
    lag_s=0.1,
    tracking_error_rad=0.03,
)


def ease(phase: NDArray[np.float64]) -> NDArray[np.float64]:
    """The minimum-jerk way from 0 to 1."""
    return phase**3 * (10 - 15 * phase + 6 * phase**2)


def time_to_cover_s(fraction: float, duration_s: float) -> float:
    """How long a move of `duration_s` takes over the first, or the last, `fraction` of its way."""
    phase = np.linspace(0, 1, 1001)
    return float(np.interp(fraction, ease(phase), phase)) * duration_s


def _progress(duration_s: float) -> NDArray[np.float64]:
    return ease(np.linspace(0, 1, round(duration_s / COMMAND_PERIOD_S) + 1)[1:])


class Script:
    """One command per `COMMAND_PERIOD_S`. Every move starts and ends at rest."""

    def __init__(self, start: NDArray[np.float64], kinematics: Kinematics) -> None:
        self.commands = [start]
        self.timed_steps: list[range] = []
        self._kinematics = kinematics

    def wait(self, duration_s: float) -> None:
        self.commands += [self.commands[-1]] * round(duration_s / COMMAND_PERIOD_S)

    def move(self, goal: NDArray[np.float64], duration_s: float, pause_s: float = 0.0) -> None:
        """Go to `goal` in joint space, stopping half way if there is a pause."""
        start = self.commands[-1]
        if pause_s:
            self.move((start + goal) / 2, 0.65 * duration_s)
            self.wait(pause_s)
            self.move(goal, 0.65 * duration_s)
        else:
            self.commands += list(start + np.outer(_progress(duration_s), goal - start))

    def move_straight(self, goal: NDArray[np.float64], duration_s: float) -> None:
        """Carry the tool, pointing down, along a line to the position `goal`."""
        start, _ = self._kinematics.tool_pose(self.commands[-1])
        for position in start + np.outer(_progress(duration_s), goal - start):
            self.commands.append(self._kinematics.reach(position, self.commands[-1]))

    @contextmanager
    def timed(self) -> Iterator[None]:
        """Mark moves whose timing depends on the tool's height, which pushes then leave alone."""
        first = len(self.commands)
        yield
        self.timed_steps.append(range(first, len(self.commands)))
