"""One bag to the arrays of an episode, in one pass and without holding its pictures in memory."""

from __future__ import annotations

import contextlib
import hashlib
import os
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from types import SimpleNamespace
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from tfp_core.bags import Bag, pairing
from tfp_core.bags.annotations import read_trim
from tfp_core.bags.definitions import full_type
from tfp_core.bags.pictures import Viewer
from tfp_core.bags.quality import TakeReport, judge_recording
from tfp_core.bags.streams import resolve_streams
from tfp_core.bags.tracks import Track, Tracks, read_tracks
from tfp_core.bags.trimming import trim_tracks
from tfp_core.config import CameraConfig, TaskConfig
from tfp_core.errors import TfpError
from tfp_core.sensing.images import prepare_image
from tfp_training.data.npz import Pictures

Arrays = dict[str, NDArray[Any] | Pictures]

_ARM_STATUS = "tfp_msgs/msg/ArmStatus"


def _frames(spool: IO[bytes], camera: CameraConfig, indices: NDArray[np.int64]) -> Pictures:
    width, height = camera.size
    size = height * width * 3
    spool.flush()
    frames = (os.pread(spool.fileno(), size, index * size) for index in indices.tolist())
    return Pictures((len(indices), height, width, 3), frames)


def _warnings(bag: Bag, tracks: Tracks, paired: pairing.Pairing) -> list[str]:
    found = [*bag.damage, *filter(None, [paired.ended]), *pairing.stream_warnings(tracks)]
    found += paired.warnings
    for topic, offset_s in pairing.clock_offsets_s(tracks.everything).items():
        if abs(offset_s) > pairing.CLOCK_OFFSET_LIMIT_S:
            found.append(pairing.describe_offset(topic, offset_s))
    return found


def _actuation_delay_s(bag: Bag) -> float | None:
    """What the arm's driver said of itself as the take began."""
    topics = [name for name, info in bag.topics.items() if full_type(info.type) == _ARM_STATUS]
    with contextlib.suppress(TfpError, AttributeError, KeyError, ValueError):
        for message in bag.messages(topics) if topics else ():
            details = {pair.key: pair.value for pair in bag.decode(message).values}
            delay_s = float(details["actuation_delay_s"])
            return delay_s if 0 <= delay_s <= 1 else None
    return None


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
    """An `Episode` without pictures. `frames` says which of those given to `on_frame` it uses."""

    stamps_ns: NDArray[np.int64]
    frames: dict[str, NDArray[np.int64]]
    states: NDArray[np.float32]
    action_stamps_ns: NDArray[np.int64]
    actions: NDArray[np.float32]
    fingerprint: str
    warnings: list[str]
    unlabelled_ns: tuple[tuple[int, int], ...] = ()
    advice: tuple[str, ...] = ()
    faults: tuple[str, ...] = ()
    actuation_delay_s: float | None = None
    camera_lags_s: dict[str, float] = field(default_factory=dict)


def _align(
    bag: Bag, config: TaskConfig, on_picture: Callable[[str, Any, NDArray[np.uint8]], None]
) -> AlignedBag:
    streams = resolve_streams(bag, config)
    trim = read_trim(bag.path)
    viewer = Viewer(streams)
    report = TakeReport(bag.path, bag.topics, bag.take)
    tracks = read_tracks(bag, streams, lambda c, m: on_picture(c, m, viewer.look(c, m)))
    try:
        tracks = trim_tracks(tracks, trim)
        pairing.require_usable(tracks, streams)
        columns = pairing.joint_columns(streams.joints, tracks.states)
        paired = pairing.pair_tracks(tracks, config.observation.max_skew_s)
        labels = judge_recording(report, bag, streams, tracks, viewer, config.observation)
        if labels is None:
            raise TfpError(report.reasons[-1])
        _require_overlap((tracks.actions or tracks.states)[0], labels.stamps_ns, paired.stamps_ns)
    except TfpError as error:
        raise TfpError(f"{bag.path}: {error}") from None
    values = [t.values[rows] for t, rows in zip(tracks.observed, paired.rows.T, strict=True)]
    cameras = len(tracks.cameras)
    states = np.hstack(values[cameras:])[:, columns].astype(np.float32)
    # Checksums of the pictures as recorded, so that neither a crop nor a JPEG decoder changes it.
    content = paired.stamps_ns.tobytes() + states.tobytes() + np.hstack(values[:cameras]).tobytes()
    missing = [problem.text for problem in labels.problems if problem.kind == "coverage"]
    return AlignedBag(
        paired.stamps_ns,
        {name: t.indices[paired.rows[:, i]] for i, (name, t) in enumerate(tracks.cameras.items())},
        states,
        labels.stamps_ns,
        labels.positions.astype(np.float32),
        hashlib.sha256(content).hexdigest()[:16],
        _warnings(bag, tracks, paired) + missing,
        labels.unlabelled_ns,
        tuple(text for text in report.advice if text not in missing),
        tuple(report.reasons),
        _actuation_delay_s(bag),
        report.camera_lags_s,
    )


def align_bag(bag: Bag, config: TaskConfig, on_frame: Callable[[str, Any], None]) -> AlignedBag:
    """Read the bag once, handing each camera's messages to `on_frame`, and pair its streams.

    A camera that has `bits` is handed over in 8 bits, so that any message decodes as it is.
    """
    narrowed = {camera.name for camera in config.cameras if camera.bits}

    def on_picture(name: str, message: Any, rgb: NDArray[np.uint8]) -> None:
        if name in narrowed:
            height, width, _ = rgb.shape
            layout = {"encoding": "rgb8", "height": height, "width": width, "step": 3 * width}
            message = SimpleNamespace(data=rgb.tobytes(), is_bigendian=0, **layout)
        on_frame(name, message)

    return _align(bag, config, on_picture)


@contextlib.contextmanager
def decode_bag(bag: Bag, config: TaskConfig, scratch: Path) -> Iterator[tuple[AlignedBag, Arrays]]:
    """Yield the episode's arrays. Its pictures wait in files that last as long as the block."""
    cameras = {camera.name: camera for camera in config.cameras}
    with contextlib.ExitStack() as stack:
        spools = {
            name: stack.enter_context(tempfile.TemporaryFile(dir=scratch)) for name in cameras
        }

        def on_picture(name: str, _: Any, rgb: NDArray[np.uint8]) -> None:
            spools[name].write(prepare_image(rgb, cameras[name]).data)

        aligned = _align(bag, config, on_picture)
        arrays: Arrays = {
            "stamps_ns": aligned.stamps_ns,
            "states": aligned.states,
            "action_stamps_ns": aligned.action_stamps_ns,
            "actions": aligned.actions,
        }
        for name, indices in aligned.frames.items():
            arrays[f"images/{name}"] = _frames(spools[name], cameras[name], indices)
        yield aligned, arrays
