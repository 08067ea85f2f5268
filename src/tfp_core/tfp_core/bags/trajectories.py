"""The path that a controller makes of a series of `JointTrajectory` messages."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tfp_core.bags.coverage import PAUSE_NS
from tfp_core.sensing.stamps import NS_PER_S, to_ns

_STEP_NS = to_ns(0.02)
_LONGEST_NS = to_ns(3600)  # of one trajectory, of which later parts are not sampled

Path = tuple[NDArray[np.int64], NDArray[np.float64]]  # times (P,), positions (P, J)


@dataclass(frozen=True)
class Plan:
    """One message's P points. Without any, it cancels the plan before it."""

    due_ns: NDArray[np.int64]  # (P,), increasing, from the plan's start
    positions: NDArray[np.float64]  # (P, J)
    velocities: NDArray[np.float64] | None  # (P, J)


def _sampled(plan: Plan, origin: NDArray[np.float64] | None, stop_ns: int) -> Path:
    """From `origin`, where the joints are at the start: cubic with velocities, or else straight."""
    due_ns, positions, velocities = plan.due_ns, plan.positions, plan.velocities
    if due_ns[0] > 0 and origin is not None and np.isfinite(origin).all():
        due_ns, positions = np.r_[0, due_ns], np.vstack([origin, positions])
        velocities = None if velocities is None else np.pad(velocities, ((1, 0), (0, 0)))
    between_ns = np.arange(due_ns[0], min(due_ns[-1], stop_ns, _LONGEST_NS), _STEP_NS)
    times_ns = np.union1d(between_ns, due_ns[due_ns < stop_ns])
    wanted_s, due_s = times_ns / NS_PER_S, due_ns / NS_PER_S
    if velocities is None or len(due_ns) < 2:
        return times_ns, np.stack([np.interp(wanted_s, due_s, p) for p in positions.T], axis=1)
    from scipy.interpolate import CubicHermiteSpline  # slow to import, and seldom needed

    return times_ns, CubicHermiteSpline(due_s, positions, velocities)(wanted_s)


def followed_paths(
    starts_ns: Sequence[int],
    plans: Sequence[Plan],
    measured: Callable[[int], NDArray[np.float64]],
) -> list[Path]:
    """For each plan, what of it was followed before the next replaced it, timed from its start.

    Plans that come as a stream lead by a fixed time, so the first point of each one counts.
    """
    paths = []
    gaps_ns = np.diff(np.array(starts_ns, np.int64), prepend=0, append=2**62)
    for index, (start_ns, plan) in enumerate(zip(starts_ns, plans, strict=True)):
        since_ns, until_ns = gaps_ns[index : index + 2].tolist()
        is_replaced_soon = until_ns <= PAUSE_NS and len(plans[index + 1].due_ns)
        if not len(plan.due_ns):
            paths.append((plan.due_ns, plan.positions))
        elif is_replaced_soon:
            is_followed = plan.due_ns < until_ns + plans[index + 1].due_ns[0]
            paths.append((plan.due_ns[is_followed], plan.positions[is_followed]))
        else:
            origin = measured(start_ns) if since_ns > PAUSE_NS else None
            paths.append(_sampled(plan, origin, until_ns))
    return paths
