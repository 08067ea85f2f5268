"""One take's frames, for marking."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tfp_core.bags import Bag, TakeEvent
from tfp_core.bags.streams import Streams, guess_streams, resolve_streams
from tfp_core.bags.tracks import read_tracks
from tfp_core.config import TaskConfig
from tfp_core.errors import TfpError
from tfp_core.sensing.stamps import to_ns, to_s
from tfp_training.data.spool import FrameSpool


class Frames:
    """A take's pictures, numbered by the reference camera's usable frames."""

    def __init__(self, path: Path, config: TaskConfig | None) -> None:
        self._spool = FrameSpool()
        try:
            with Bag(path) as bag:
                streams = resolve_streams(bag, config, False) if config else guess_streams(bag)
                tracks = read_tracks(bag, Streams(streams.cameras, (), (), ()), self._spool.add)
            self._tracks = {name: track for name, track in tracks.cameras.items() if len(track)}
            if not self._tracks:
                raise TfpError(f"{path}: has no stamped pictures to mark. See `tfp inspect`.")
        except BaseException:
            self.close()
            raise
        self.path, self.take = path, bag.take
        self.cameras = list(self._tracks)
        self.stamps_ns = self._tracks[self.cameras[0]].stamps_ns

    def __len__(self) -> int:
        return len(self.stamps_ns)

    def seconds(self, stamp_ns: int) -> float:
        return to_s(int(stamp_ns - self.stamps_ns[0]))

    def nearest(self, stamp_ns: int) -> int:
        return int(np.abs(self.stamps_ns - stamp_ns).argmin())

    def picture(self, camera: str, frame: int) -> NDArray[np.uint8]:
        """The camera's latest picture at that frame, or its first."""
        track = self._tracks[camera]
        row = max(0, int(np.searchsorted(track.stamps_ns, self.stamps_ns[frame], "right")) - 1)
        return self._spool.picture(camera, int(track.indices[row]))

    def parse_mark(self, text: str) -> TakeEvent:
        """`[NAME=]FRAME`, or `[NAME=]SECONDSs` for the frame nearest that time from the first."""
        name, _, place = text.rpartition("=")
        length_s = self.seconds(self.stamps_ns[-1])
        try:
            if not place.endswith("s"):
                frame = int(place)
            elif 0 <= (seconds := float(place[:-1])) <= length_s + 0.05:
                frame = self.nearest(self.stamps_ns[0] + to_ns(seconds))
            else:
                frame = -1
        except ValueError:
            frame = -1
        if not 0 <= frame < len(self):
            raise TfpError(
                f"{self.path}: cannot mark '{text}'. Give a frame from 0 to {len(self) - 1}, or a "
                f"time from 0s to {length_s:.2f}s, as in --mark 42 or --mark enter=2.1s."
            )
        return TakeEvent(name=name, stamp_ns=int(self.stamps_ns[frame]))

    def close(self) -> None:
        self._spool.close()
