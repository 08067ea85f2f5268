"""Frames out of and into the videos of a LeRobot data set."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray

from tfp_core.errors import TfpError
from tfp_core.sensing.images import MAX_IMAGE_PIXELS
from tfp_training.lerobot.files import describe_damage, reading

CODEC = "h264"

_CONTAINERS = {".mkv": "matroska", ".webm": "matroska", ".avi": "avi"}
_SAME_TIME_S = 1e-6


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[tuple[Any, Any]]:
    # FFmpeg is told the format, or a downloaded "video" could be a playlist of other addresses.
    container_format = _CONTAINERS.get(path.suffix.lower(), "mp4")
    with reading(path), path.open("rb") as file:
        try:
            with av.open(file, "r", format=container_format) as container:
                stream: Any = container.streams.video[0]
                if stream.width * stream.height > MAX_IMAGE_PIXELS:
                    raise TfpError(f"{path}: its frames are over {MAX_IMAGE_PIXELS:,} pixels.")
                yield container, stream
        except (av.FFmpegError, IndexError) as error:
            cause = f"is not a readable video ({getattr(error, 'strerror', 'it has no frames')})."
            raise TfpError(describe_damage(path, cause)) from error


def frame_times_s(path: Path) -> NDArray[np.float64]:
    """When each frame is shown, in order. Decodes nothing."""
    with _opened(path) as (container, stream):
        packets = (p for p in container.demux(stream) if p.pts is not None and not p.is_discard)
        return np.sort([float(packet.pts * stream.time_base) for packet in packets])


def read_frames(path: Path, times_s: NDArray[np.float64], depth: bool) -> Iterator[NDArray[Any]]:
    """The frames at these of `frame_times_s`, in order: as RGB, or as the codes of a depth map."""
    # One for all the frames, since setting it up takes longer than converting a frame.
    reformatter = VideoReformatter()
    with _opened(path) as (container, stream):
        container.seek(round(times_s[0] / stream.time_base), stream=stream)
        frames: Iterator[Any] = container.decode(stream)
        frame: Any = next(frames, None)
        for time_s in times_s.tolist():
            while frame is not None and frame.time < time_s - _SAME_TIME_S:
                frame = next(frames, None)
            if frame is None or frame.time > time_s + _SAME_TIME_S:
                cause = f"its frame at {time_s:.3f} s cannot be decoded."
                raise TfpError(describe_damage(path, cause))
            if not depth:
                yield reformatter.reformat(frame, format="rgb24").to_ndarray()
            elif frame.format.components[0].bits > 8:
                # The first plane as it is: a conversion would take the codes for brightness.
                plane = frame.planes[0]
                codes = np.frombuffer(plane, ">u2" if frame.format.is_big_endian else "<u2")
                yield codes.reshape(-1, plane.line_size // 2)[: frame.height, : frame.width]
            else:
                raise TfpError(f"{path}: is marked as depth, but has only 8 bits a pixel.")


def write_video(path: Path, frames: Iterable[NDArray[np.uint8]], fps: int) -> str:
    """Encode frames of one size, and return the pixel format."""
    path.parent.mkdir(parents=True, exist_ok=True)
    stream: Any = None
    with av.open(str(path), "w") as container:
        for index, rgb in enumerate(frames):
            if stream is None:
                # Training reads frames at random, so every second one is a key frame.
                stream = container.add_stream(CODEC, fps, {"g": "2", "crf": "18", "bf": "0"})
                stream.height, stream.width, _ = rgb.shape
                stream.pix_fmt = "yuv444p" if stream.height % 2 or stream.width % 2 else "yuv420p"
            frame = av.VideoFrame.from_ndarray(rgb, format="rgb24")
            frame.pts = index
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
        return str(stream.pix_fmt)
