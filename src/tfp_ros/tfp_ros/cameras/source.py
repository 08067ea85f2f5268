"""What every kind of camera provides."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

UVC_EXPOSURE_UNIT_S = 1e-4


@dataclass(frozen=True)
class Frame:
    """One picture. Both times are on the host's wall clock."""

    rgb: NDArray[np.uint8]  # (height, width, 3), owning its memory
    capture_ns: int | None  # as the device claims it; None if it does not know
    arrival_ns: int


class Source(Protocol):
    """An open camera. Its `TfpError`s give cause and remedy; the caller names the camera."""

    def read(self) -> Frame | None:
        """The next frame, or None after about a second without one."""

    def close(self) -> None: ...
