"""All that a review needs of a bag but its pictures, read in one pass and kept in the cache."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import time
import zipfile
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import TypeAdapter

from tfp_core import __version__
from tfp_core.atomic import replacing
from tfp_core.bags.annotations import Trim
from tfp_core.bags.holds import Motion, evenly_sampled
from tfp_core.bags.quality import TakeReport, assess_messages
from tfp_core.bags.track import Track
from tfp_core.bags.tracks import Tracks
from tfp_core.cache import cache_dir
from tfp_core.config import TaskConfig
from tfp_core.errors import TfpError
from tfp_core.sensing.stamps import to_ns, to_s

# Raise this whenever the same bag would give another recording, as it does if a check changes.
CACHE_VERSION = 2

_KEEP_S = 30 * 86400
_STRAY_NS = to_ns(60)  # a stamp this far from the others is from before a clock was set
_PLOT_STEP_NS = to_ns(0.02)
_MOST_POINTS = 3000
_REPORT = TypeAdapter(TakeReport)


@dataclass(frozen=True)
class Camera:
    name: str
    topic: str
    frames: NDArray[np.int64]  # (N, 3): time of capture, stamp in the header, log time


@dataclass(frozen=True)
class Recording:
    """`report` and `motion` are of the trimmed take, before other edits. The rest is untrimmed."""

    report: TakeReport
    motion: Motion | None
    stamps_ns: NDArray[np.int64]  # (N,), where a mark can be; empty if there is nothing to play
    cameras: tuple[Camera, ...]
    joints: tuple[str, ...]
    plots: NDArray[np.float32]  # (J, 2, points): state and command, evenly spaced over the stamps

    def seconds(self, stamp_ns: int) -> float:
        return to_s(int(stamp_ns) - int(self.stamps_ns[0]))

    def stamp_at(self, seconds: float) -> int:
        """That of the frame which is shown at a time."""
        at_ns = self.stamps_ns[0] + to_ns(min(max(seconds, 0), self.duration_s)) + 1000
        return int(self.stamps_ns[np.searchsorted(self.stamps_ns, at_ns, "right") - 1])

    @property
    def duration_s(self) -> float:
        return self.seconds(self.stamps_ns[-1]) if len(self.stamps_ns) else 0.0


@dataclass(frozen=True)
class Request:
    """All that a recording depends on."""

    path: Path
    signature: list[list[Any]]
    trim: Trim | None
    config: TaskConfig | None

    @property
    def state(self) -> str:
        trim = self.trim.model_dump() if self.trim else None
        return json.dumps([__version__, CACHE_VERSION, self.signature, trim])

    @property
    def cache_file(self) -> Path:
        config = self.config.model_dump_json() if self.config else ""
        key = hashlib.sha256(config.encode() + os.fsencode(self.path)).hexdigest()[:32]
        return cache_dir("review") / f"{key}.npz"


def _timeline(tracks: Tracks) -> NDArray[np.int64]:
    reference = next((track for track in tracks.everything if len(track)), None)
    if reference is None:
        return np.empty(0, np.int64)
    breaks = np.flatnonzero(np.diff(reference.stamps_ns) > _STRAY_NS) + 1
    return max(np.split(reference.stamps_ns, breaks), key=len)


def _camera(name: str, track: Track) -> Camera:
    headers_ns = track.stamps_ns + to_ns(track.stated_offset_s)
    return Camera(name, track.topic, np.stack([track.stamps_ns, headers_ns, track.log_times_ns], 1))


def _sampled(track: Track, name: str, grid_ns: NDArray[np.int64]) -> NDArray[np.float64]:
    """The joint's latest position at each time, and NaN before its first."""
    column = track.values[:, track.names.index(name)]
    given = np.isfinite(column)
    return np.r_[np.nan, column[given]][np.searchsorted(track.stamps_ns[given], grid_ns, "right")]


def _plots(tracks: Tracks, stamps_ns: NDArray[np.int64]) -> tuple[list[str], NDArray[np.float32]]:
    span_ns = int(stamps_ns[-1] - stamps_ns[0]) if len(stamps_ns) else 0
    points = min(max(span_ns // _PLOT_STEP_NS + 1, 2), _MOST_POINTS)
    grid_ns = stamps_ns[:1].sum() + np.linspace(0, span_ns, points).astype(np.int64)
    states = [track for track in tracks.states or tracks.actions if len(track)]
    counts = Counter(name for track in states for name in track.names)
    order = {name: place for t in tracks.actions for place, name in enumerate(t.names)}
    labels = []
    plots = []
    for track in states:
        for name in sorted(track.names, key=lambda name: order.get(name, len(order))):
            rivals = [t for t in tracks.actions if name in t.names and t is not track]
            source = max(rivals, key=lambda t: t.likeness(track.topic), default=None)
            command = _sampled(source, name, grid_ns) if source else np.full(points, np.nan)
            labels.append(name if counts[name] == 1 else f"{name} ({track.topic})")
            plots.append([_sampled(track, name, grid_ns), command])
    with np.errstate(over="ignore"):
        return labels, np.array(plots, np.float32).reshape(len(labels), 2, points)


def read_recording(request: Request) -> Recording:
    """Read the whole bag, and cache the result if the disk allows."""
    report, tracks, motion = assess_messages(request.path, request.config, request.trim)
    report.topics = {name: replace(info, definition="") for name, info in report.topics.items()}
    stamps_ns = _timeline(tracks)
    cameras = tuple(_camera(name, track) for name, track in tracks.cameras.items() if len(track))
    joints, plots = _plots(tracks, stamps_ns)
    motion = evenly_sampled(motion) if motion else None
    recording = Recording(report, motion, stamps_ns, cameras, tuple(joints), plots)
    with contextlib.suppress(TfpError, OSError, ValueError):
        _write(request, recording)
    return recording


def _write(request: Request, recording: Recording) -> None:
    facts = {
        "state": request.state,
        "report": _REPORT.dump_python(recording.report, mode="json"),
        "cameras": [[camera.name, camera.topic] for camera in recording.cameras],
        "joints": recording.joints,
    }
    arrays: dict[str, Any] = {f"camera{i}": c.frames for i, c in enumerate(recording.cameras)}
    arrays.update(zip(("motion_ns", "motion"), recording.motion or (), strict=False))
    text = np.frombuffer(json.dumps(facts).encode(), np.uint8)
    with replacing(request.cache_file) as scratch, scratch.open("wb") as file:
        np.savez(file, facts=text, stamps_ns=recording.stamps_ns, plots=recording.plots, **arrays)


def cached_recording(request: Request) -> Recording | None:
    try:
        with request.cache_file.open("rb") as file, np.load(file) as arrays:
            facts = json.loads(arrays["facts"].tobytes())
            if facts["state"] != request.state:
                return None
            return Recording(
                _REPORT.validate_python(facts["report"]),
                (arrays["motion_ns"], arrays["motion"]) if "motion" in arrays else None,
                arrays["stamps_ns"],
                tuple(
                    Camera(name, topic, arrays[f"camera{index}"])
                    for index, (name, topic) in enumerate(facts["cameras"])
                ),
                tuple(facts["joints"]),
                arrays["plots"],
            )
    except (TfpError, OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
        return None


def prune_cache() -> None:
    with contextlib.suppress(TfpError, OSError):
        for file in cache_dir("review").iterdir():
            if time.time() - file.stat().st_mtime > _KEEP_S:
                file.unlink()
