"""What the driver needs from any arm."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Now:
    """One instant on the driver's three clocks."""

    ros_ns: int  # For stamps.
    steady_ns: int  # For silence.
    motion_ns: int  # For plans: steady time on hardware, and the simulator's time in simulation.


@dataclass(frozen=True, eq=False)
class Feedback:
    """A valid measurement of all seven joints, in SI units."""

    stamp_ns: int
    position: NDArray[np.float64]
    velocity: NDArray[np.float64] | None = None
    scene: str = ""  # Changes when a simulator puts the arm somewhere else.

    def is_reset_from(self, last: Feedback) -> bool:
        """The simulator has built a new scene since `last`, or was started again."""
        return self.scene != last.scene or (bool(self.scene) and self.stamp_ns < last.stamp_ns)


@dataclass(frozen=True)
class Hold:
    """What the far end is commanding, which may date from an earlier driver."""

    arm: tuple[float, ...] = ()
    opening_m: float | None = None


@dataclass(frozen=True)
class Condition:
    """The arm as last heard of."""

    feedback: Feedback | None = None
    unfit: str = ""  # Why the arm must not move now.
    not_ready: str = ""  # What else an enable would have to wait for.
    motor_codes: tuple[int, ...] = ()
    hold: Hold = field(default_factory=Hold)


class Link(ABC):
    """A connection to one arm. No method blocks."""

    name: str
    simulated = False
    holds_alone = False  # The far end keeps the arm held after the driver has gone.

    @abstractmethod
    def poll(self, now: Now) -> Condition:
        """Take in what has arrived, and judge it."""

    @abstractmethod
    def send(self, position: NDArray[np.float64], grant: int, now: Now) -> None:
        """Command all seven joints. `grant` changes at each enable, and is 0 before the first."""

    def voided(self, grant: int) -> str:
        """Why the far end has stopped taking commands under `grant`, or nothing."""
        return ""

    @abstractmethod
    def close(self) -> None:
        """Let go of the connection. The motors are never disabled."""
