"""A take's pictures at full size, in any order, without holding them in memory."""

from __future__ import annotations

import os
import tempfile
from collections import defaultdict
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tfp_core.cache import cache_dir
from tfp_core.sensing.images import decode_image

_FIELDS = ("format", "encoding", "height", "width", "step", "is_bigendian")


class FrameSpool:
    """Keeps image messages, still encoded, in a file that vanishes when it is closed."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(dir=cache_dir("unpacked"))  # noqa: SIM115
        self._places: dict[str, list[tuple[int, int, dict[str, Any]]]] = defaultdict(list)

    def add(self, camera: str, message: Any) -> None:
        """Fits `read_tracks`'s `on_frame`: raises `TfpError` for a frame that cannot be decoded."""
        decode_image(message)
        fields = {name: getattr(message, name) for name in _FIELDS if hasattr(message, name)}
        self._places[camera].append((self._file.tell(), len(message.data), fields))
        self._file.write(message.data)

    def picture(self, camera: str, index: int) -> NDArray[np.uint8]:
        start, size, fields = self._places[camera][index]
        self._file.flush()
        data = os.pread(self._file.fileno(), size, start)
        return decode_image(SimpleNamespace(data=data, **fields))

    def close(self) -> None:
        self._file.close()
