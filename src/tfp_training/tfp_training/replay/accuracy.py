"""How far predicted chunks are from the demonstrated actions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tfp_core.sensing.stamps import to_ns
from tfp_training.data.episode import Episode
from tfp_training.replay.baselines import plan_baselines
from tfp_training.replay.playback import Step


@dataclass(frozen=True, eq=False)
class ActionError:
    """Sums of absolute error by horizon point and joint, (H, J), over `counts` (H,) points."""

    sums: NDArray[np.float64]
    counts: NDArray[np.int64]

    def __add__(self, other: ActionError) -> ActionError:
        return ActionError(self.sums + other.sums, self.counts + other.counts)

    @property
    def total(self) -> float:
        """Summed over the points, averaged over the joints."""
        return float(self.sums.mean(axis=1).sum())

    def mean(self) -> float | None:
        """Over every point and joint. Here and below, None means that no point was demonstrated."""
        return _mean(self.total, self.counts.sum())

    def by_joint(self) -> list[float | None]:
        return [_mean(total, self.counts.sum()) for total in self.sums.sum(axis=0)]

    def by_horizon(self, joint: int | None = None) -> list[float | None]:
        """For one joint, or averaged over all."""
        totals = self.sums.mean(axis=1) if joint is None else self.sums[:, joint]
        return [_mean(total, count) for total, count in zip(totals, self.counts, strict=True)]


def _mean(total: float, count: int) -> float | None:
    return float(total / count) if count else None


def action_errors(episode: Episode, steps: Sequence[Step], lag_s: float) -> dict[str, ActionError]:
    """The error of the policy's chunks, as "action", and that of each baseline by its name."""
    times_ns = np.array([step.query.chunk.times_ns for step in steps])
    lagged = episode.lagged(lag_s)
    demonstrated, known = lagged.actions_at(times_ns)
    known &= times_ns >= lagged.action_stamps_ns[0]
    stamps_ns = np.array([step.query.stamp_ns for step in steps])
    known &= episode.in_same_takeover(stamps_ns[:, None], times_ns - to_ns(lag_s))
    poses = np.array([step.joints for step in steps], np.float64)
    plans = {
        "action": np.array([step.query.chunk.positions for step in steps], np.float64),
        **plan_baselines(episode, stamps_ns, poses, times_ns, lag_s),
    }
    return {
        name: ActionError(
            (np.abs(plan - demonstrated) * known[..., None]).sum(axis=0), known.sum(axis=0)
        )
        for name, plan in plans.items()
    }
