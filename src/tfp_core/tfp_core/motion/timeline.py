"""A chunk as a curve with continuous velocity that starts from the motion in progress."""

from __future__ import annotations

import bisect
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tfp_core.motion.chunk import Chunk
from tfp_core.sensing.stamps import NS_PER_S

# For each joint: position, velocity, and the lowest and highest position still to come.
Reference = list[tuple[float, float, float, float]]

_POWERS = np.linspace(0, 1, 9)[:, None] ** np.arange(4)


def _tangents(times_s: NDArray[np.float64], points: NDArray[np.float64]) -> NDArray[np.float64]:
    """Akima's slopes (H, J): exact for constant acceleration, and a hold stays flat."""
    if len(points) == 1:
        return np.zeros_like(points)
    chords = (points[1:] - points[:-1]) / (times_s[1:] - times_s[:-1])[:, None]
    if len(chords) == 1:
        return np.repeat(chords, 2, axis=0)
    slopes = np.empty((len(chords) + 4, points.shape[1]))
    slopes[2:-2] = chords
    for outer, inner, innermost in ((1, 2, 3), (0, 1, 2), (-2, -3, -4), (-1, -2, -3)):
        slopes[outer] = 2 * slopes[inner] - slopes[innermost]
    bends = np.abs(slopes[1:] - slopes[:-1]) + 1e-9
    after = bends[2:]
    before = bends[:-2]
    return (after * slopes[1:-2] + before * slopes[2:-1]) / (after + before)


class Timeline:
    """Cubic pieces through a checked chunk's points, from `start_ns` on.

    The gap between the arm's commanded state and the chunk at `start_ns` fades out over `join_s`.
    Chunks that agree leave no gap, so joining delays nothing.
    """

    def __init__(
        self,
        chunk: Chunk,
        start_ns: int,
        position: Sequence[float],
        velocity: Sequence[float],
        max_velocity: NDArray[np.float64],
        join_s: float,
    ) -> None:
        self._start_ns = start_ns
        self._join_s = join_s
        times = (chunk.times_ns - start_ns) / NS_PER_S
        points = np.asarray(chunk.positions, np.float64)
        tangents = np.minimum(np.maximum(_tangents(times, points), -max_velocity), max_velocity)
        if times[0] > 0:
            # A distant first point is approached from here; a near one is left to the join.
            distant = times[0] > join_s
            first = position if distant else points[0] - tangents[0] * times[0]
            points = np.vstack([first, points])
            tangents = np.vstack([velocity if distant else tangents[0], tangents])
            times = np.concatenate([[0.0], times])

        spans = (times[1:] - times[:-1])[:, None]
        rise = points[1:] - points[:-1]
        out = tangents[:-1] * spans
        into = tangents[1:] * spans
        # (H, 4, J), in the fraction of each piece. The last piece rests at the last point.
        self._cubics = cubics = np.zeros((len(points), 4, points.shape[1]))
        cubics[:, 0] = points
        cubics[:-1, 1] = out
        cubics[:-1, 2] = 3 * rise - 2 * out - into
        cubics[:-1, 3] = out + into - 2 * rise
        samples = (_POWERS @ cubics)[::-1]
        self._lowest = np.minimum.accumulate(samples.min(axis=1))[::-1]
        self._highest = np.maximum.accumulate(samples.max(axis=1))[::-1]
        self._times: list[float] = times.tolist()
        self._piece = -1
        self._rows: list[list[float]] = []

        self._gaps = [(0.0, 0.0)] * len(position)
        self._gaps = [
            (p - wanted[0], v - wanted[1])
            for p, v, wanted in zip(position, velocity, self.at(start_ns), strict=True)
        ]

    def at(self, time_ns: int) -> Reference:
        """Where each joint should be at `time_ns`, which is not before the start."""
        time_s = (time_ns - self._start_ns) / NS_PER_S
        times = self._times
        piece = bisect.bisect_right(times, time_s) - 1
        if piece != self._piece:
            # Plain floats: NumPy's overhead per call is most of the cost for a few joints.
            columns = (self._cubics[piece], self._lowest[piece], self._highest[piece])
            self._piece = piece
            self._rows = np.vstack(columns).T.tolist()
        rate = 1 / (times[piece + 1] - times[piece]) if piece + 1 < len(times) else 0.0
        s = (time_s - times[piece]) * rate

        done = min(time_s / self._join_s, 1.0)
        left = 1 - done
        keep = left * left * (1 + 2 * done)
        carry = left * left * done * self._join_s
        keep_rate = -6 * done * left / self._join_s
        carry_rate = left * (1 - 3 * done)
        return [
            (
                a + s * (b + s * (c + s * d)) + keep * gap + carry * drift,
                (b + s * (2 * c + 3 * s * d)) * rate + keep_rate * gap + carry_rate * drift,
                lowest,
                highest,
            )
            for (a, b, c, d, lowest, highest), (gap, drift) in zip(
                self._rows, self._gaps, strict=True
            )
        ]
