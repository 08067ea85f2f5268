"""What the driver needs from any arm. A package adds a `Link` in the group `tfp.links`."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from tfp_core.errors import TfpError
from tfp_core.plugins import LINKS

if TYPE_CHECKING:
    from rclpy.node import Node

    from tfp_core.arm import Arm
    from tfp_driver.calibration.steps import Steps
    from tfp_driver.observer import Observer
    from tfp_driver.preflight.finding import Finding
    from tfp_driver.rig import Rig


@dataclass(frozen=True)
class Now:
    """One instant on the driver's three clocks."""

    ros_ns: int  # For stamps.
    steady_ns: int  # For silence.
    motion_ns: int  # For plans: steady time on hardware, and the simulator's time in simulation.


@dataclass(frozen=True, eq=False)
class Feedback:
    """A valid measurement of every joint, in SI units. A continuous joint may wrap."""

    stamp_ns: int
    position: NDArray[np.float64]
    velocity: NDArray[np.float64] | None = None
    scene: str = ""  # Changes when a simulator puts the arm somewhere else.

    def is_reset_from(self, last: Feedback) -> bool:
        """The simulator has built a new scene since `last`, or was started again."""
        return self.scene != last.scene or (bool(self.scene) and self.stamp_ns < last.stamp_ns)


@dataclass(frozen=True, eq=False)
class Command:
    """Where every joint should be now, and how fast it is going.

    If each joint slows from there at its full acceleration limit, as `Limiter.brake` computes, the
    arm comes to rest inside its limits and its box. A link may send that path as the future.
    """

    position: NDArray[np.float64]
    velocity: NDArray[np.float64]
    grant: int  # Changes at each enable, and is 0 before the first.


@dataclass(frozen=True)
class Hold:
    """What the far end is commanding, where known. It may date from an earlier driver."""

    arm: tuple[float, ...] = ()
    grippers: tuple[float, ...] = ()


@dataclass(frozen=True)
class Condition:
    """The arm as last heard of. `feedback` stays the same object until there is a new one."""

    feedback: Feedback | None = None
    unfit: str = ""  # Why the arm must not move now, as "cause; remedy".
    not_ready: str = ""  # What else an enable would have to wait for.
    motor_codes: tuple[int, ...] = ()
    motor_errors: tuple[str, ...] = ()  # The codes in words.
    hold: Hold = field(default_factory=Hold)


class Link(ABC):
    """A connection to one robot. No method blocks."""

    name: str
    rig_type: ClassVar[type[Rig]]  # A subclass of Rig that has the link's own section.
    simulated = False
    holds_alone = False  # The far end keeps the arm held after the driver has gone.
    brakes_alone = False  # The far end follows the last command's way to rest if no other comes.
    sends_before_enable = False  # `send` is called with grant 0 too, and then moves no real arm.
    feedback: Feedback | None = None  # A simulated link's newest, whose stamp is the clock.
    feedback_topics: tuple[str, ...] = ()  # Resolved names, on which the driver must not publish.

    @classmethod
    def connect(cls, node: Node, rig: Any, arm: Arm) -> Link:
        """Make the link for a rig of `rig_type`. `arm` has the rig's limits."""
        raise TfpError(f"The link '{rig.link}' cannot reach a real arm: it defines no `connect`.")

    @classmethod
    def check_installation(cls, rig: Any) -> Iterable[Finding]:
        """The link's checks for `tfp doctor` that need no running robot."""
        return ()

    @classmethod
    def check_graph(cls, rig: Any, observer: Observer) -> Iterable[Finding]:
        """The link's checks for `tfp doctor` on the running robot. They move nothing."""
        return ()

    @classmethod
    def calibration(cls) -> type[Steps] | None:
        """The steps of `tfp calibrate`, if this link's arm needs others than the usual."""
        return None

    @abstractmethod
    def poll(self, now: Now) -> Condition:
        """Take in what has arrived, and judge it."""

    @abstractmethod
    def send(self, command: Command, now: Now) -> None:
        """Command every joint."""

    def voided(self, grant: int) -> str:
        """Why the far end has stopped taking commands under `grant`, or nothing."""
        return ""

    @abstractmethod
    def close(self) -> None:
        """Let go of the connection. The motors are never disabled."""


def link_type(name: str) -> type[Link]:
    """The link that an installed package offers under `name`."""
    kind = LINKS.load(name)
    if not (isinstance(kind, type) and issubclass(kind, Link) and hasattr(kind, "rig_type")):
        raise TfpError(
            f"The plug-in for the link '{name}' must name a Link class with a rig_type, but names "
            f"{kind!r}."
        )
    return kind
