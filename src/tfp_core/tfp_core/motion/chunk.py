"""A timed plan, and the checks that one must pass before any of it is followed."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tfp_core.errors import TfpError
from tfp_core.motion.limits import Limits
from tfp_core.sensing.stamps import FUTURE_TOLERANCE_NS, to_s

MAX_POINTS = 2000
MAX_SPAN_NS = 120_000_000_000
MIN_SPACING_NS = 500_000
# A little past a limit is noise, and is clipped. This share of the range past it is another unit.
_ABSURD_SHARE = 0.5


class ChunkRefused(TfpError):
    """Nothing of the chunk or target was used; the motion in progress goes on."""


@dataclass(frozen=True, eq=False)
class Chunk:
    """Joint `positions` (H, J), due at the absolute `times_ns` (H,).

    `stamp_ns` is that of the observation which the plan was made from.
    """

    stamp_ns: int
    times_ns: NDArray[np.int64]
    joint_names: tuple[str, ...]
    positions: NDArray[np.floating]
    episode_id: str = ""

    def shifted(self, offset_ns: int) -> Chunk:
        """The same plan on a clock that reads `offset_ns` more."""
        times_ns = np.asarray(self.times_ns, np.int64) + offset_ns
        return replace(self, stamp_ns=self.stamp_ns + offset_ns, times_ns=times_ns)


def checked_positions(
    joint_names: Sequence[str], positions: ArrayLike, limits: Limits
) -> NDArray[np.float64]:
    """Return `positions` (H, J) in the joint order of `limits` and inside them, or refuse."""
    names = tuple(joint_names)
    wanted = limits.joint_names
    if sorted(names) != sorted(wanted):
        raise ChunkRefused(f"its joints are {list(names[:20])}, but must be {list(wanted)}")
    try:
        values = np.asarray(positions, np.float64)
    except (TypeError, ValueError) as error:
        raise ChunkRefused("its points are not all rows of numbers of one length") from error
    if values.ndim != 2 or values.shape[1] != len(names):
        raise ChunkRefused(f"each point needs {len(names)} positions; the shape is {values.shape}")
    if not np.isfinite(values).all():
        raise ChunkRefused("it holds NaN or infinity")
    if names != wanted:
        values = values[:, [names.index(name) for name in wanted]]
    clipped = limits.clip(values)
    absurd = np.abs(values - clipped) > _ABSURD_SHARE * (limits.upper - limits.lower)
    if absurd.any():
        point, joint = np.argwhere(absurd)[0]
        raise ChunkRefused(
            f"{wanted[joint]} = {values[point, joint]:.4g} is far outside "
            f"{limits.lower[joint]:.4g} to {limits.upper[joint]:.4g}; use radians and metres"
        )
    return clipped


def checked_chunk(chunk: Chunk, limits: Limits, now_ns: int, max_age_ns: int) -> Chunk:
    """Return `chunk` with `checked_positions`, or refuse it for its size or its times."""
    times = np.asarray(chunk.times_ns)
    if times.ndim != 1 or not 1 <= len(times) <= MAX_POINTS:
        raise ChunkRefused(f"it has {times.size} points, but must have 1 to {MAX_POINTS}")
    if times.dtype.kind != "i":
        raise ChunkRefused("its times are not integer nanoseconds")
    positions = checked_positions(chunk.joint_names, chunk.positions, limits)
    if len(positions) != len(times):
        raise ChunkRefused(f"it has {len(times)} times for {len(positions)} points")
    stamp_ns = int(chunk.stamp_ns)
    age_ns = now_ns - stamp_ns
    if age_ns > max_age_ns:
        raise ChunkRefused(
            f"its stamp is stale: {to_s(age_ns):.3f} s old, over {to_s(max_age_ns):g} s; "
            "check the sender's latency and use_sim_time"
        )
    if -age_ns > FUTURE_TOLERANCE_NS:
        raise ChunkRefused(
            f"its stamp is {to_s(-age_ns):.3f} s in the future; check the clocks and use_sim_time"
        )
    # The range comes first, so that the differences below cannot overflow.
    if int(times.min()) < stamp_ns or int(times.max()) > stamp_ns + MAX_SPAN_NS:
        raise ChunkRefused(f"its times must lie within {to_s(MAX_SPAN_NS):g} s after its stamp")
    if (times[1:] - times[:-1] < MIN_SPACING_NS).any():
        raise ChunkRefused(
            f"its times are out of order, or under {MIN_SPACING_NS / 1e6:g} ms apart"
        )
    if times[-1] < now_ns:
        raise ChunkRefused("all its points are past; send longer chunks, or send them sooner")
    return Chunk(stamp_ns, times.astype(np.int64), limits.joint_names, positions, chunk.episode_id)
