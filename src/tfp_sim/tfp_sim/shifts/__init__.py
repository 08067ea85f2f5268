"""Another day at the bench: seeded changes to what any scene's cameras show.

A shift changes the pictures alone. The physics, the scene of each seed and the rule of success stay
as they are, so trials with and without it pair up.
"""

from __future__ import annotations

import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from tfp_core.errors import TfpError, suggest
from tfp_sim.rendering import Look
from tfp_sim.scenes import Scene
from tfp_sim.shifts import cameras, light, objects, passer_by

NO_SHIFT = "none"

# Each draws one trial's change, for a scene that was just reset.
SHIFTS: dict[str, Callable[[Scene, np.random.Generator], Look]] = {
    "cameras": cameras.Nudged,
    "colours": light.Repainted,
    "dim": light.Dim,
    "glare": light.Glare,
    "noise": cameras.Noisy,
    "blur": lambda scene, rng: cameras.Blurred(),
    "compression": lambda scene, rng: cameras.Compressed(),
    "neighbour": objects.Neighbour,
    "clutter": objects.Clutter,
    "passer_by": passer_by.PasserBy,
}


@dataclass(frozen=True)
class Shift:
    """Some of `SHIFTS` at once. As a scene's `shift`, it applies from the next reset on."""

    names: tuple[str, ...] = ()

    @classmethod
    def parse(cls, text: str) -> Shift:
        """Read "dim", "dim+noise" or "none"."""
        names = [name.strip() for name in text.split("+")]
        for name in names:
            if name not in (known := (NO_SHIFT, *SHIFTS)):
                raise TfpError(f"There is no shift '{name}'. {suggest(name, known)}")
        return cls(tuple(name for name in SHIFTS if name in names))

    def __str__(self) -> str:
        return "+".join(self.names) or NO_SHIFT

    def __bool__(self) -> bool:
        return bool(self.names)

    def __call__(self, scene: Scene) -> list[Look]:
        """Each shift draws the same for a seed, whichever others it is combined with."""
        return [
            SHIFTS[name](scene, np.random.default_rng([scene.seed, zlib.crc32(name.encode())]))
            for name in self.names
        ]


def parse_shifts(texts: Iterable[str]) -> list[Shift]:
    """Each wanted shift once. "all" stands for none, and then each in turn."""
    wanted = [(NO_SHIFT, *SHIFTS) if text.strip() == "all" else (text,) for text in texts]
    return list(dict.fromkeys(Shift.parse(text) for group in wanted for text in group))
