"""How far and how fast each joint may be commanded."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tfp_core.errors import TfpError


@dataclass(frozen=True, eq=False)
class Limits:
    """Per-joint bounds, each of shape (J,), in rad or m, per second and per second squared."""

    joint_names: tuple[str, ...]
    lower: NDArray[np.float64]
    upper: NDArray[np.float64]
    velocity: NDArray[np.float64]
    acceleration: NDArray[np.float64]

    def __post_init__(self) -> None:
        names = tuple(self.joint_names)
        object.__setattr__(self, "joint_names", names)
        if not names or len(set(names)) != len(names):
            raise TfpError(f"Limits need distinct joint names, but got {list(names)}.")
        for field in ("lower", "upper", "velocity", "acceleration"):
            values = np.array(getattr(self, field), np.float64)
            if values.shape != (len(names),) or not np.isfinite(values).all():
                raise TfpError(f"Limits: give one finite '{field}' for each of {list(names)}.")
            values.setflags(write=False)
            object.__setattr__(self, field, values)
        wrong = (self.lower >= self.upper) | (self.velocity <= 0) | (self.acceleration <= 0)
        if wrong.any():
            raise TfpError(
                f"Limits of {names[int(wrong.argmax())]}: lower must be below upper, and "
                "velocity and acceleration must be positive."
            )

    def clip(self, positions: ArrayLike) -> NDArray[np.float64]:
        """The nearest allowed positions, for shape (..., J)."""
        return np.minimum(np.maximum(np.asarray(positions, np.float64), self.lower), self.upper)
