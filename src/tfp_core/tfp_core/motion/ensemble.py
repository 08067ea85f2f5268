"""Averaging a policy's successive plans, by their age in seconds."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from tfp_core.motion.chunk import Chunk
from tfp_core.sensing.stamps import to_s


def ensembled(earlier: Chunk, newest: Chunk, fading_s: float) -> Chunk:
    """`newest`, averaged with what `earlier` planned for the same moments.

    The weight of `earlier` falls by a factor of e in `fading_s`, however often the policy is
    queried. Points past its end are those of `newest` alone.
    """
    known_ns = earlier.times_ns - newest.stamp_ns
    wanted_ns = newest.times_ns - newest.stamp_ns
    planned = np.stack([np.interp(wanted_ns, known_ns, joint) for joint in earlier.positions.T], 1)
    weight = math.exp(-to_s(newest.stamp_ns - earlier.stamp_ns) / fading_s)
    weights = np.where(wanted_ns <= known_ns[-1], weight, 0.0)[:, None]
    return replace(newest, positions=weights * planned + (1 - weights) * newest.positions)
