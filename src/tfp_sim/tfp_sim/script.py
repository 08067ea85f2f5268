"""A scripted demonstrator's joint commands, built move by move."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tfp_core.arm import Kinematics
from tfp_core.errors import TfpError

COMMAND_PERIOD_S = 0.01


@dataclass(frozen=True)
class Demonstrator:
    """How well the demonstrator works, and how well its arm follows."""

    lead_in_s: tuple[float, float] = (0.3, 1.5)
    longest_pause_s: float = 0.0
    hold_spread_s: float = 0.0
    tremor_rad: float = 0.0  # root mean square, in the commands
    lag_s: float = 0.0  # from a command to the arm, if that is longer than the servos' own
    tracking_error_rad: float = 0.0  # each joint wanders this far either side of its command

    def pause_s(self, rng: np.random.Generator) -> float:
        """The length of a hesitation, which half of the time is none."""
        return float(rng.uniform(0.3, 1) * self.longest_pause_s * (rng.random() < 0.5))

    def hold_error_s(self, rng: np.random.Generator) -> float:
        return float(rng.uniform(-1, 1) * self.hold_spread_s)


Manner = Demonstrator  # its name in the first release

CAREFUL = Demonstrator()
SLOPPY = Demonstrator(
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


def point_down_at(
    kinematics: Kinematics, position: ArrayLike, start: ArrayLike, lean_rad: float = 0.0
) -> NDArray[np.float64]:
    """Joints near `start` that put the tool at `position`, pointing down.

    With `lean_rad` it points that much further out, away from the arm's base.
    """
    x, y, _ = np.asarray(position).tolist()
    bearing = math.atan2(y, x)
    out = math.sin(lean_rad)
    direction = (out * math.cos(bearing), out * math.sin(bearing), -math.cos(lean_rad))
    try:
        return kinematics.reach(position, start, direction)
    except ValueError as error:
        raise TfpError(
            f"The scene does not suit the arm '{kinematics.arm.name}': {error} while it points "
            "down. Move the scene's objects, or give the arm a home pose that is nearer to them."
        ) from error


def _phases(duration_s: float) -> NDArray[np.float64]:
    return np.linspace(0, 1, round(duration_s / COMMAND_PERIOD_S) + 1)[1:]


def _progress(duration_s: float) -> NDArray[np.float64]:
    return ease(_phases(duration_s))


class Script:
    """One command per `COMMAND_PERIOD_S`. Every move starts and ends at rest."""

    def __init__(self, start: NDArray[np.float64], kinematics: Kinematics) -> None:
        self.commands = [start]
        self.timed_steps: list[range] = []
        self.delicate_steps: list[range] = []
        self.lean_rad = 0.0  # in the moves to come, "down" leans this far away from the base
        self._kinematics = kinematics

    @property
    def time_s(self) -> float:
        """When the last command so far is sent."""
        return (len(self.commands) - 1) * COMMAND_PERIOD_S

    @property
    def tool(self) -> NDArray[np.float64]:
        """Where the last command so far puts the tool."""
        return self._kinematics.tool_pose(self.commands[-1])[0]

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
        start = self.tool
        self.follow(start + np.outer(_progress(duration_s), goal - start))

    def follow(self, positions: NDArray[np.float64]) -> None:
        """Carry the tool, pointing down, through one of `positions` (N, 3) per command."""
        for position in positions:
            last = self.commands[-1]
            self.commands.append(point_down_at(self._kinematics, position, last, self.lean_rad))

    def hop(
        self,
        goal: NDArray[np.float64],
        height_m: float,
        duration_s: float,
        opening: float | None = None,
    ) -> None:
        """Lift the tool to `height_m`, carry it over `goal` and lower it there, in one motion.

        On the way the grippers go to `opening`.
        """
        start = self.tool
        first = len(self.commands)
        phase = _phases(duration_s)

        def during(begin: float, end: float) -> NDArray[np.float64]:
            return ease(((phase - begin) / (end - begin)).clip(0, 1))

        rises = height_m > start[2] + 1e-3
        sinks = height_m > goal[2] + 1e-3
        across = during(0.08 * rises, 1 - 0.15 * sinks)
        path = start + np.outer(across, goal - start)
        path[:, 2] = start[2] + (height_m - start[2]) * during(0, 0.52 if sinks else 0.75)
        path[:, 2] += (goal[2] - height_m) * during(0.45 if rises else 0.25, 1)
        self.follow(path)
        if opening is not None:
            grippers = self._grippers()
            for command, share in zip(self.commands[first:], across, strict=True):
                command[grippers] += share * (opening - command[grippers])

    def grip(self, opening: float, duration_s: float) -> None:
        """Take the grippers to `opening`, which is in their own unit."""
        goal = self.commands[-1].copy()
        goal[self._grippers()] = opening
        self.move(goal, duration_s)

    def _grippers(self) -> slice:
        arm = self._kinematics.arm
        if not arm.grippers:
            raise TfpError(f"The scene grasps, but the arm '{arm.name}' has no gripper.")
        return slice(arm.dof, None)

    def spare(self, last_s: float) -> None:
        """Keep pushes off the last `last_s`, in which a centimetre would spoil the take."""
        count = len(self.commands)
        self.delicate_steps.append(range(count - round(last_s / COMMAND_PERIOD_S), count))

    @contextmanager
    def timed(self) -> Iterator[None]:
        """Mark moves whose timing depends on the tool's height, which pushes then leave alone."""
        first = len(self.commands)
        yield
        self.timed_steps.append(range(first, len(self.commands)))
