"""One bag to the arrays of an episode, in one pass and without holding its pictures in memory."""

from __future__ import annotations

import contextlib
import hashlib
import os
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from tfp_core.bags import Bag, pairing
from tfp_core.bags.streams import resolve_streams
from tfp_core.bags.tracks import Track, Tracks, read_tracks
from tfp_core.config import CameraConfig, TaskConfig
from tfp_core.errors import TfpError
from tfp_core.sensing.images import decode_image, prepare_image
from tfp_training.data.array_file import Streamed

Arrays = dict[str, NDArray[Any] | Streamed]


def _frames(spool: IO[bytes], camera: CameraConfig, indices: NDArray[np.int64]) -> Streamed:
    width, height = camera.size
    size = height * width * 3
    spool.flush()
    parts = (os.pread(spool.fileno(), size, index * size) for index in indices.tolist())
    return Streamed("u1", (len(indices), height, width, 3), parts)


def _warnings(bag: Bag, tracks: Tracks, paired: pairing.Pairing) -> list[str]:
    found = [*bag.damage, *filter(None, [paired.ended]), *pairing.stream_warnings(tracks)]
    found += paired.warnings
    for topic, offset_s in pairing.clock_offsets_s(tracks.everything).items():
        if abs(offset_s) > pairing.CLOCK_OFFSET_LIMIT_S:
            found.append(pairing.describe_offset(topic, offset_s))
    topics = [track.topic for track in tracks.states]
    found += [
        f"{topic}: its joints come in separate messages; running live needs a topic for each"
        for topic in dict.fromkeys(topics)
        if topics.count(topic) > 1
    ]
    return found


def _require_overlap(
    source: Track, action_stamps: NDArray[np.int64], stamps: NDArray[np.int64]
) -> None:
    if action_stamps[0] > stamps[-1] or action_stamps[-1] < stamps[0]:
        raise TfpError(
            f"{source.topic}: has no message from the time of the observations. "
            "Stamp every stream from one clock."
        )


@dataclass(frozen=True)
class AlignedBag:
    """An episode without its pictures. `frames` says which of those given to `on_frame` it uses."""

    stamps_ns: NDArray[np.int64]
    frames: dict[str, NDArray[np.int64]]
    states: NDArray[np.float32]
    action_stamps_ns: NDArray[np.int64]
    actions: NDArray[np.float32]
    fingerprint: str
    warnings: list[str]


def align_bag(bag: Bag, config: TaskConfig, on_frame: Callable[[str, Any], None]) -> AlignedBag:
    """Read the bag once, handing each camera's messages to `on_frame`, and pair its streams."""
    streams = resolve_streams(bag, config)
    tracks = read_tracks(bag, streams, on_frame)
    try:
        pairing.require_usable(tracks, streams)
        columns = pairing.joint_columns(streams.joints, tracks.states)
        paired = pairing.pair_tracks(tracks, config.observation.max_skew_s)
        action_stamps, actions = pairing.action_samples(tracks, streams.joints)
        _require_overlap((tracks.actions or tracks.states)[0], action_stamps, paired.stamps_ns)
    except TfpError as error:
        raise TfpError(f"{bag.path}: {error}") from None
    values = [t.values[rows] for t, rows in zip(tracks.observed, paired.rows.T, strict=True)]
    cameras = len(tracks.cameras)
    states = np.hstack(values[cameras:])[:, columns].astype(np.float32)
    # Checksums of the pictures as recorded, so that neither a crop nor a JPEG decoder changes it.
    content = paired.stamps_ns.tobytes() + states.tobytes() + np.hstack(values[:cameras]).tobytes()
    return AlignedBag(
        paired.stamps_ns,
        {name: t.indices[paired.rows[:, i]] for i, (name, t) in enumerate(tracks.cameras.items())},
        states,
        action_stamps,
        actions.astype(np.float32),
        hashlib.sha256(content).hexdigest()[:16],
        _warnings(bag, tracks, paired),
    )


@contextlib.contextmanager
def decode_bag(bag: Bag, config: TaskConfig, scratch: Path) -> Iterator[tuple[AlignedBag, Arrays]]:
    """Yield the episode's arrays. Its pictures wait in files that last as long as the block."""
    cameras = {camera.name: camera for camera in config.cameras}
    with contextlib.ExitStack() as stack:
        spools = {
            name: stack.enter_context(tempfile.TemporaryFile(dir=scratch)) for name in cameras
        }

        def on_frame(name: str, message: Any) -> None:
            spools[name].write(prepare_image(decode_image(message), cameras[name]).data)

        aligned = align_bag(bag, config, on_frame)
        arrays: Arrays = {
            "stamps_ns": aligned.stamps_ns,
            "states": aligned.states,
            "action_stamps_ns": aligned.action_stamps_ns,
            "actions": aligned.actions,
        }
        for name, indices in aligned.frames.items():
            arrays[f"images/{name}"] = _frames(spools[name], cameras[name], indices)
        yield aligned, arrays
