"""The stretches of a take in which nothing is commanded, and what stands in for their frames."""

from __future__ import annotations

import zlib
from collections import OrderedDict
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from tfp_core.bags.holds import longest_pauses
from tfp_core.config import TaskConfig
from tfp_core.config.training import WaitsConfig
from tfp_core.sensing.stamps import to_ns
from tfp_training.data.episode import Episode
from tfp_training.data.mapping import release

_MOST_WAITS = 64
_MARGIN_S = 1.0  # of a pause, kept whole after its start and before the chunks that see its end
_SHORTEST_IDLE_S = 1.0
_THUMBNAIL = (16, 12)
_FRAMES_AT_ONCE = 512
_CLUSTERING_ROUNDS = 5
_KEPT_TAKES = 16384


@dataclass(frozen=True)
class Waits:
    """What training needs to know of one episode's pauses."""

    idle: tuple[range, ...]  # runs of frames in which nothing happens or is about to
    looks: NDArray[np.int16]  # (frames,) equal for idle frames that look alike; -1 for the others
    holds_ns: tuple[tuple[int, int], ...]  # the pauses that the task times, if training needs them


def _thumbnails(episode: Episode, frames: range) -> NDArray[np.float32]:
    cameras = []
    for pictures in episode.images.values():
        small = np.empty((len(frames), *_THUMBNAIL[::-1], 3), np.uint8)
        for row, frame in enumerate(frames):
            cv2.resize(pictures[frame], _THUMBNAIL, small[row], interpolation=cv2.INTER_AREA)
            if (row + 1) % _FRAMES_AT_ONCE == 0:
                release(pictures)
        release(pictures)
        cameras.append(small.reshape(len(frames), -1))
    return np.hstack(cameras, dtype=np.float32)


def _clusters(points: NDArray[np.float32], count: int) -> NDArray[np.intp]:
    """k-means from the points that lie farthest apart, so that a rare sight keeps its own."""
    points = points - points[0]
    squares = np.einsum("ij,ij->i", points, points)

    def distances(centres: NDArray[np.float32]) -> NDArray[np.float32]:
        return squares[:, None] - 2 * points @ centres.T + np.square(centres).sum(1)

    chosen, nearest = [0], squares
    while len(chosen) < count and nearest.max() > 1:
        chosen.append(int(nearest.argmax()))
        nearest = np.minimum(nearest, distances(points[chosen[-1:]])[:, 0])
    centres = points[chosen]
    for _ in range(_CLUSTERING_ROUNDS):
        labels = distances(centres).argmin(1)
        centres = np.stack([points[labels == label].mean(0) for label in np.unique(labels)])
    return labels


def _idle(episode: Episode, config: TaskConfig, settings: WaitsConfig) -> list[range]:
    motion = episode.action_stamps_ns, episode.actions.astype(np.float64)
    ahead_s = config.model.horizon * config.model.action_period_s + _MARGIN_S
    runs = []
    for start_ns, end_ns in longest_pauses(motion, _MOST_WAITS, settings.stillness, at_ends=True):
        first_ns, last_ns = start_ns + to_ns(_MARGIN_S), end_ns - to_ns(ahead_s)
        frames = range(*np.searchsorted(episode.stamps_ns, [first_ns, last_ns]))
        if last_ns - first_ns >= to_ns(_SHORTEST_IDLE_S) and frames:
            runs.append(frames)
    return runs


def timed_pauses(episode: Episode, config: TaskConfig) -> list[tuple[int, int]]:
    """Empty, unless the take pauses once for each of the task's holds, and for about as long."""
    motion = episode.action_stamps_ns, episode.actions.astype(np.float64)
    holds_s = config.holds_for(episode.goal)
    for at_ends in (False, True):  # a wait for a cue begins with the take
        pauses = longest_pauses(motion, len(holds_s), at_ends=at_ends)
        if len(pauses) == len(holds_s) and all(
            end_ns - start_ns >= to_ns(hold_s / 3)
            for (start_ns, end_ns), hold_s in zip(pauses, holds_s, strict=True)
        ):
            return pauses
    return []


def _find(episode: Episode, config: TaskConfig) -> Waits:
    looks = np.full(len(episode), -1, np.int16)
    idle = []
    if (settings := config.training.waits) is not None:
        idle = _idle(episode, config, settings)
        for frames in idle:
            labels = _clusters(_thumbnails(episode, frames), settings.pictures)
            looks[frames.start : frames.stop] = looks.max() + 1 + labels
    needs_holds = config.model.countdown or config.training.hesitations
    holds_ns = timed_pauses(episode, config) if needs_holds else []
    return Waits(tuple(idle), looks, tuple(holds_ns))


_found: OrderedDict[tuple[object, ...], Waits] = OrderedDict()


def waits_of(episode: Episode, config: TaskConfig) -> Waits:
    """Found once for each take, since that reads every idle frame."""
    model = config.model
    training = config.training
    if not (training.waits or training.hesitations or model.countdown):
        return _find(episode, config)
    key = (
        episode.fingerprint,
        zlib.crc32(episode.stamps_ns.tobytes()),
        zlib.crc32(episode.actions.tobytes()),
        (config.cameras, training.waits, training.hesitations, config.holds_for(episode.goal)),
        (model.countdown, model.horizon * model.action_period_s),
    )
    if key not in _found:
        _found[key] = _find(episode, config)
        if len(_found) > _KEPT_TAKES:
            _found.popitem(last=False)
    return _found[key]


def thinned(
    frames: NDArray[np.intp], waits: Waits, most: int, rng: np.random.Generator
) -> NDArray[np.intp]:
    """`frames` with at most `most` in each wait. A random choice mixes short and long intervals."""
    kept = np.ones(len(frames), bool)
    for run in waits.idle:
        first, stop = np.searchsorted(frames, [run.start, run.stop])
        if stop - first > most:
            kept[first:stop] = rng.permutation(stop - first) < most
    return frames[kept]


def stand_ins(
    frames: NDArray[np.intp], waits: Waits, rng: np.random.Generator
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The frames to encode, and for each of `frames` its place among them."""
    if not waits.idle:
        return frames, np.arange(len(frames))
    shown = frames.copy()
    looks = waits.looks[frames]
    for look in np.unique(looks[looks >= 0]):
        alike = looks == look
        shown[alike] = rng.choice(frames[alike])
    return np.unique(shown, return_inverse=True)


def time_left_s(
    stamps_ns: NDArray[np.int64], waits: Waits
) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
    """At each stamp, the time until the present or the next hold ends, and whether one is running.

    The time is NaN where no hold is to come.
    """
    starts_ns, ends_ns = np.array([*waits.holds_ns, (0, 0)], np.int64).T
    hold = np.searchsorted(ends_ns[:-1], stamps_ns)
    known = hold < len(waits.holds_ns)
    left_s = np.where(known, (ends_ns[hold] - stamps_ns) / 1e9, np.nan)
    return left_s.astype(np.float32), known & (stamps_ns >= starts_ns[hold])
