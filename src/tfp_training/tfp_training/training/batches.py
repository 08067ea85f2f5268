"""Histories as tensors, with augmentation and action labels."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from tfp_core.checkpoint import Statistics
from tfp_core.config import TaskConfig
from tfp_training.data.episode import Episode
from tfp_training.training.augmentation import augment_into
from tfp_training.training.histories import History
from tfp_training.training.labels import chunk_labels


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
    remembers: Tensor  # (B * Q,), False where the query must do without the memory
    memory_noise: Tensor  # (B * Q, the state's width)
    pooled: Tensor | None = None  # (N, width) cached features; `images` then has the queries only

    def to(self, device: torch.device) -> Batch:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        moved: dict[str, Any] = {
            k: v.to(device) for k, v in values.items() if isinstance(v, Tensor)
        }
        images = {name: image.to(device) for name, image in self.images.items()}
        return replace(self, images=images, **moved)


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
    training = config.training
    model = config.model
    shift = training.image_shift if augment else 0
    jitter = training.colour_jitter if augment else 0
    state_noise = training.state_noise if augment else 0
    lengths = np.array([len(history) for history in histories])
    pictures = lengths.sum() if pooled is None else len(histories) * training.queries_per_episode
    images = {}
    for camera in config.cameras:
        width, height = model.backbone.cropped(camera.size) if augment else camera.size
        images[camera.name] = np.empty((pictures, height, width, 3), np.uint8)
    count = training.queries_per_episode
    start = 0
    rows: list[tuple[NDArray[Any], ...]] = []

    def add_pictures(
        episode: Episode, frames: NDArray[np.intp], first: int, rng: np.random.Generator
    ) -> None:
        for name, out in images.items():
            source = np.asarray(episode.images[name])
            augment_into(out[first : first + len(frames)], source, frames, shift, jitter, rng)

    for history, rng in zip(histories, rngs, strict=True):
        episode = history.episode
        end = start + len(history)
        if pooled is None:
            add_pictures(episode, history.frames, start, rng)
        measured = episode.states[history.frames]
        states = measured + state_noise * rng.normal(0, statistics.state_scale, measured.shape)
        # A segment of a correction may have no query to supervise. It then only feeds the memory.
        eligible = history.supervised if len(history.supervised) else np.arange(len(history))
        queries = np.resize(eligible[rng.permutation(len(eligible))], count)
        if pooled is not None:
            add_pictures(episode, history.frames[queries], len(rows) * count, rng)
        actions, labelled = chunk_labels(episode, history.frames[queries], config)
        noise = rng.standard_normal(actions.shape)
        levels = rng.random(count)
        remembers = np.ones(count, bool)
        if augment and training.memory_dropout:
            remembers = rng.random(count) >= training.memory_dropout
        memory_noise = np.zeros((count, model.memory.state_width), np.float32)
        if augment and training.memory_noise:
            memory_noise += rng.normal(0, training.memory_noise, memory_noise.shape)
        rows.append(
            (states, start + queries, actions, labelled, noise, levels, remembers, memory_noise)
        )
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
        remembers=joined[6],
        memory_noise=joined[7],
        pooled=torch.from_numpy(np.concatenate(features)) if features else None,
    )
