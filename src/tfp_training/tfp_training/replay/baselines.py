"""Chunks that need no learning, planned from what is known at each query's time."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from tfp_core.sensing.stamps import NS_PER_S, to_ns
from tfp_training.data.episode import Episode

BASELINES = ("hold_still", "last_command", "constant_velocity")

# On people's demonstrations, a shorter span extrapolates their tremor and a longer one lags.
_VELOCITY_SPAN_NS = to_ns(0.1)


def plan_baselines(
    episode: Episode,
    stamps_ns: NDArray[np.int64],
    poses: NDArray[np.float64],
    times_ns: NDArray[np.int64],
    lag_s: float,
) -> dict[str, NDArray[np.float64]]:
    """Each baseline's chunks, (Q, H, J), for Q queries and the (Q, H) times of their points.

    `episode` has its commands at the times they were sent. A point stands for the command of
    `lag_s` before it, so a chunk's first points may be commands that are already on their way.
    """
    sent_ns = episode.action_stamps_ns
    latest = np.searchsorted(sent_ns, stamps_ns, side="right") - 1
    latest_ns = sent_ns[latest.clip(0), None]
    wanted_ns = times_ns - to_ns(lag_s)
    # Interpolating no later than the latest command never draws on the one after it.
    last_command = episode.actions_at(np.minimum(wanted_ns, latest_ns))[0].astype(np.float64)

    earlier_ns = np.maximum(latest_ns - _VELOCITY_SPAN_NS, sent_ns[0])
    change = episode.actions_at(latest_ns)[0] - episode.actions_at(earlier_ns)[0]
    velocity = change / ((latest_ns - earlier_ns).clip(1)[..., None] / NS_PER_S)
    # Commands that have stopped coming say that the arm is to stay.
    usual_gap_ns = np.median(np.diff(sent_ns)) if len(sent_ns) > 1 else 0
    velocity[stamps_ns - latest_ns[:, 0] > max(_VELOCITY_SPAN_NS, 2 * usual_gap_ns)] = 0
    ahead_s = (wanted_ns - latest_ns).clip(0)[..., None] / NS_PER_S

    hold_still = np.broadcast_to(poses[:, None], last_command.shape)
    commanded = (latest >= 0)[:, None, None]
    return {
        "hold_still": hold_still,
        "last_command": np.where(commanded, last_command, hold_still),
        "constant_velocity": np.where(commanded, last_command + velocity * ahead_s, hold_still),
    }
