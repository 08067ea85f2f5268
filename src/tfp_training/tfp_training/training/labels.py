"""What the policy should predict at a frame."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from tfp_core.config import TaskConfig
from tfp_core.sensing.stamps import to_ns
from tfp_training.data.episode import Episode


def chunk_labels(
    episode: Episode, frames: NDArray[np.intp], config: TaskConfig
) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
    """Each frame's chunk and lookahead, (frames, points, joints), and which points are known."""
    model = config.model
    chunk_ns = np.arange(model.horizon) * to_ns(model.action_period_s)
    offsets_ns = np.array([*chunk_ns, *map(to_ns, model.lookahead_s)])
    lagged = episode.lagged(config.training.action_lag_s)
    query_ns = episode.stamps_ns[frames, None]
    actions, labelled = lagged.actions_at(query_ns + offsets_ns)
    if episode.kind == "correction":
        sent_ns = query_ns + offsets_ns - to_ns(config.training.action_lag_s)
        labelled &= episode.in_same_takeover(query_ns, sent_ns)
    if model.relative_actions:
        actions = actions - episode.states[frames, None]
    return actions, labelled
