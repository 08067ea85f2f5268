"""Histories as tensors, with augmentation and action labels."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from tfp_core.checkpoint import Statistics
from tfp_core.config import TaskConfig
from tfp_core.sensing.stamps import to_ns
from tfp_training.data.episode import Episode
from tfp_training.training.histories import History


@dataclass(frozen=True)
class Batch:
    """B histories of up to T steps, N frames in all, and Q supervised queries in each."""

    images: dict[str, Tensor]  # (N, height, width, 3); padding is never encoded
    states: Tensor  # (N, joints)
    instructions: list[str]  # (N,)
    dt_s: Tensor  # (B, T)
    valid: Tensor  # (B, T)
    queries: Tensor  # (B * Q,) indices into the N frames
    actions: Tensor  # (B * Q, horizon, joints)
    labelled: Tensor  # (B * Q, horizon), False past the episode's end
    noise: Tensor  # like actions
    levels: Tensor  # (B * Q,)
    pooled: Tensor | None = None  # (N, width) cached features; `images` then has the queries only

    def to(self, device: torch.device) -> Batch:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        moved: dict[str, Any] = {
            k: v.to(device) for k, v in values.items() if isinstance(v, Tensor)
        }
        images = {name: image.to(device) for name, image in self.images.items()}
        return replace(self, images=images, **moved)


def _augment_into(
    out: NDArray[np.uint8],
    source: NDArray[np.uint8],
    frames: NDArray[np.intp],
    shift: int,
    jitter: float,
    rng: np.random.Generator,
) -> None:
    """Copy frames, each shifted on its own, under one change of lighting for the whole history."""
    height, width = out.shape[1:3]
    if shift:
        offsets = (rng.integers(2 * shift + 1, size=(len(frames), 2)) - shift).clip(
            (1 - height, 1 - width), (height - 1, width - 1)
        )
        before, after = (-offsets).clip(0).tolist(), offsets.clip(0).tolist()
        for target, frame, (top, left), (bottom, right) in zip(
            out, frames.tolist(), before, after, strict=True
        ):
            kept = source[frame, bottom : height - top, right : width - left]
            cv2.copyMakeBorder(kept, top, bottom, left, right, cv2.BORDER_REPLICATE, dst=target)
    else:
        source.take(frames, axis=0, out=out, mode="clip")  # the default mode copies twice
    if jitter:
        gains = rng.uniform(1 - jitter, 1 + jitter, size=3)
        rows = out.reshape(-1, width, 3)
        cv2.transform(rows, np.diag(gains), dst=rows)


def make_batch(
    histories: Sequence[History],
    rngs: Sequence[np.random.Generator],
    config: TaskConfig,
    statistics: Statistics,
    augment: bool = True,
    pooled: Callable[[Episode], NDArray[np.float32]] | None = None,
) -> Batch:
    """Assemble a batch. Each history draws from its own generator, whatever else is in the batch.

    `pooled` gives an episode's cached features, which stand in for the unsupervised pictures.
    """
    training, model = config.training, config.model
    shift, jitter, state_noise = (
        (training.image_shift, training.colour_jitter, training.state_noise)
        if augment
        else (0, 0, 0)
    )
    lengths = np.array([len(history) for history in histories])
    pictures = lengths.sum() if pooled is None else len(histories) * training.queries_per_episode
    images = {
        camera.name: np.empty((pictures, camera.size[1], camera.size[0], 3), np.uint8)
        for camera in config.cameras
    }
    chunk_ns = np.arange(model.horizon) * to_ns(model.action_period_s)
    offsets_ns = np.array([*chunk_ns, *map(to_ns, model.lookahead_s)])
    count, start = training.queries_per_episode, 0
    rows: list[tuple[NDArray[Any], ...]] = []

    def add_pictures(
        episode: Episode, frames: NDArray[np.intp], first: int, rng: np.random.Generator
    ) -> None:
        for name, out in images.items():
            source = np.asarray(episode.images[name])
            _augment_into(out[first : first + len(frames)], source, frames, shift, jitter, rng)

    for history, rng in zip(histories, rngs, strict=True):
        episode, end = history.episode.lagged(training.action_lag_s), start + len(history)
        if pooled is None:
            add_pictures(episode, history.frames, start, rng)
        measured = episode.states[history.frames]
        states = measured + state_noise * rng.normal(0, statistics.state_scale, measured.shape)
        queries = np.resize(rng.permutation(len(history)), count)
        if pooled is not None:
            add_pictures(episode, history.frames[queries], len(rows) * count, rng)
        stamps_ns = episode.stamps_ns[history.frames[queries]]
        actions, labelled = episode.actions_at(stamps_ns[:, None] + offsets_ns)
        noise, levels = rng.standard_normal(actions.shape), rng.random(count)
        rows.append((states, start + queries, actions, labelled, noise, levels))
        start = end

    joined = [torch.from_numpy(np.concatenate(column)) for column in zip(*rows, strict=True)]
    valid = np.arange(lengths.max()) < lengths[:, None]
    dt_s = np.zeros(valid.shape, np.float32)
    dt_s[valid] = np.concatenate([history.dt_s for history in histories])
    features = [pooled(h.episode)[h.frames] for h in histories] if pooled else []
    return Batch(
        images={name: torch.from_numpy(array) for name, array in images.items()},
        states=joined[0].float(),
        instructions=[
            h.episode.instruction or config.instruction for h in histories for _ in h.frames
        ],
        dt_s=torch.from_numpy(dt_s),
        valid=torch.from_numpy(valid),
        queries=joined[1],
        actions=joined[2],
        labelled=joined[3],
        noise=joined[4].float(),
        levels=joined[5].float(),
        pooled=torch.from_numpy(np.concatenate(features)) if features else None,
    )
