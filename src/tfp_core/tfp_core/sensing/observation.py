"""What the policy sees at one instant."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Observation:
    """Prepared images by camera name, (height, width, 3) RGB, and joints in the config's order."""

    stamp_ns: int
    images: Mapping[str, NDArray[np.uint8]]
    state: NDArray[np.floating]
