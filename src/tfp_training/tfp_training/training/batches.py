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
from tfp_training.data.mapping import release
from tfp_training.training.augmentation import augment_views
from tfp_training.training.histories import History
from tfp_training.training.labels import chunk_labels
from tfp_training.training.waits import Waits, stand_ins, time_left_s, waits_of

Reserve = Callable[[tuple[int, ...]], NDArray[np.uint8]]


@dataclass(frozen=True)
class Batch:
    """B histories of up to T steps, S steps in all, and Q supervised queries in each.

    The steps show N frames: one each, unless they are in a wait.
    """

    images: dict[str, Tensor]  # (N, height, width, 3); padding is never encoded
    states: Tensor  # (N, joints)
    instructions: list[str]  # (N,)
    dt_s: Tensor  # (B, T)
    valid: Tensor  # (B, T)
    places: Tensor  # (S,) where the steps are among the B * T; a mask would make a GPU wait
    queries: Tensor  # (B * Q,) indices into the S steps
    actions: Tensor  # (B * Q, horizon, joints)
    labelled: Tensor  # (B * Q, horizon), False past the episode's end
    noise: Tensor  # like actions
    levels: Tensor  # (B * Q,)
    remembers: Tensor  # (B * Q,), False where the query must do without the memory
    memory_noise: Tensor  # (B * Q, the state's width)
    pooled: Tensor | None = None  # (N, width) cached features; `images` then has the queries only
    shown: Tensor | None = None  # (S,) indices into the N frames, if steps share any
    goals: Tensor | None = None  # (N, goals), if the task has any
    left_s: Tensor | None = None  # (S,) until a hold ends, or NaN; for a model with a countdown
    holding: Tensor | None = None  # (S,) whether that hold has begun

    def to(self, device: torch.device) -> Batch:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        moved: dict[str, Any] = {
            k: v.to(device) for k, v in values.items() if isinstance(v, Tensor)
        }
        images = {name: image.to(device) for name, image in self.images.items()}
        return replace(self, images=images, **moved)


def _draw_queries(
    history: History, waits: Waits, config: TaskConfig, rng: np.random.Generator
) -> NDArray[np.intp]:
    """The steps that carry a loss. Waits get no more than their share of them."""
    count = config.training.queries_per_episode
    # A segment of a correction may have no query to supervise. It then only feeds the memory.
    supervised = history.supervised
    eligible = supervised if len(supervised) else np.arange(len(history))
    eligible = eligible[rng.permutation(len(eligible))]
    idle = waits.looks[history.frames[eligible]] >= 0
    if config.training.waits is None or idle.all() or not idle.any():
        return np.resize(eligible, count)
    few = int(min(config.training.waits.share, idle.mean()) * count + rng.random())
    return np.concatenate([np.resize(eligible[idle], few), np.resize(eligible[~idle], count - few)])


def _time_left_s(history: History, waits: Waits) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
    """The countdown's labels. In a correction, only a hold that the operator ended has any."""
    episode = history.episode
    ends_ns = np.array([end_ns for _, end_ns in waits.holds_ns], np.int64)
    if not episode.in_same_takeover(ends_ns, ends_ns).all():
        waits = replace(waits, holds_ns=())
    return time_left_s(episode.stamps_ns[history.frames], waits)


def make_batch(
    histories: Sequence[History],
    rngs: Sequence[np.random.Generator],
    config: TaskConfig,
    statistics: Statistics,
    augment: bool = True,
    pooled: Callable[[Episode], NDArray[np.float32]] | None = None,
    reserve: Reserve | None = None,
) -> Batch:
    """Assemble a batch. Each history draws from its own generator, whatever else is in the batch.

    `pooled` gives an episode's cached features, which stand in for the unsupervised pictures.
    `reserve` gives the arrays that the pictures are written to.
    """
    training = config.training
    model = config.model
    state_noise = training.state_noise if augment else 0
    lengths = np.array([len(history) for history in histories])
    waits = [waits_of(history.episode, config) for history in histories]
    encoded = [
        stand_ins(h.frames, w, rng) for h, w, rng in zip(histories, waits, rngs, strict=True)
    ]
    sizes = [len(frames) for frames, _ in encoded]
    pictures = sum(sizes) if pooled is None else len(histories) * training.queries_per_episode
    images = {}
    for camera in config.cameras:
        width, height = model.backbone.cropped(camera.size) if augment else camera.size
        shape = (pictures, height, width, 3)
        images[camera.name] = reserve(shape) if reserve else np.empty(shape, np.uint8)
    count = training.queries_per_episode
    start = first = 0  # of a history, among the steps and among the frames
    rows: list[tuple[NDArray[Any], ...]] = []
    shown = []

    def add_pictures(
        episode: Episode, frames: NDArray[np.intp], first: int, rng: np.random.Generator
    ) -> None:
        outs = {name: out[first : first + len(frames)] for name, out in images.items()}
        augment_views(outs, episode.images, frames, training if augment else None, rng)
        if training.waits or training.segment_length:  # such takes may outweigh the memory
            for source in episode.images.values():
                release(source)

    for history, pauses, (frames, places), rng in zip(histories, waits, encoded, rngs, strict=True):
        episode = history.episode
        if pooled is None:
            add_pictures(episode, frames, first, rng)
        measured = episode.states[frames]
        states = measured + state_noise * rng.normal(0, statistics.state_scale, measured.shape)
        queries = _draw_queries(history, pauses, config, rng)
        asked = frames[places[queries]]
        if pooled is not None:
            add_pictures(episode, asked, len(rows) * count, rng)
        actions, labelled = chunk_labels(episode, asked, config)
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
        shown.append(first + places)
        start += len(history)
        first += len(frames)

    joined = [torch.from_numpy(np.concatenate(column)) for column in zip(*rows, strict=True)]
    valid = np.arange(lengths.max()) < lengths[:, None]
    dt_s = np.zeros(valid.shape, np.float32)
    dt_s[valid] = np.concatenate([history.dt_s for history in histories])
    episodes = [history.episode for history in histories]
    features = [pooled(e)[f] for e, (f, _) in zip(episodes, encoded, strict=True)] if pooled else []
    goals = np.array([[e.goal[name] for name in config.goals] for e in episodes], np.float32)
    left_s = holding = None
    if model.countdown:
        timing = [_time_left_s(*pair) for pair in zip(histories, waits, strict=True)]
        left_s, holding = (torch.from_numpy(np.concatenate(c)) for c in zip(*timing, strict=True))
    return Batch(
        images={name: torch.from_numpy(array) for name, array in images.items()},
        states=joined[0].float(),
        instructions=[
            episode.instruction or config.instruction
            for episode, size in zip(episodes, sizes, strict=True)
            for _ in range(size)
        ],
        dt_s=torch.from_numpy(dt_s),
        valid=torch.from_numpy(valid),
        places=torch.from_numpy(np.flatnonzero(valid)),
        queries=joined[1],
        actions=joined[2],
        labelled=joined[3],
        noise=joined[4].float(),
        levels=joined[5].float(),
        remembers=joined[6],
        memory_noise=joined[7],
        pooled=torch.from_numpy(np.concatenate(features)) if features else None,
        shown=torch.from_numpy(np.concatenate(shown)) if first < start else None,
        goals=torch.from_numpy(goals.repeat(sizes, axis=0)) if config.goals else None,
        left_s=left_s,
        holding=holding,
    )
