"""Frames out of and into the MP4 files of a LeRobot data set."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import av
import numpy as np
from numpy.typing import NDArray

from tfp_core.errors import TfpError
from tfp_core.sensing.images import MAX_IMAGE_PIXELS

CODEC = "h264"


def read_frames(
    path: Path, times_s: NDArray[np.float64], fps: float
) -> Iterator[NDArray[np.uint8]]:
    """The RGB frame nearest to each of the increasing `times_s`, which must be within a period."""
    try:
        with path.open("rb") as file, av.open(file, "r", format="mp4") as container:
            stream: Any = container.streams.video[0]
            if stream.width * stream.height > MAX_IMAGE_PIXELS:
                raise TfpError(f"{path}: its frames are over {MAX_IMAGE_PIXELS:,} pixels.")
            container.seek(max(0, int(times_s[0] / stream.time_base)), stream=stream)
            frames: Iterator[Any] = container.decode(stream)
            current: Any = next(frames, None)
            following = next(frames, None)
            for time_s in times_s.tolist():
                while following and abs(following.time - time_s) <= abs(current.time - time_s):
                    current, following = following, next(frames, None)
                if current is None or abs(current.time - time_s) > 0.99 / fps:
                    raise TfpError(f"{path}: has no frame at {time_s:.3f} s. Download it again.")
                yield current.to_ndarray(format="rgb24")
    except (av.FFmpegError, IndexError) as error:
        raise TfpError(f"{path}: is not a readable video ({error}). Download it again.") from error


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
