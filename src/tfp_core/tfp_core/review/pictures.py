"""Any frame of a bag as a JPEG, without holding the others in memory."""

from __future__ import annotations

import os
import tempfile
import threading
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any

import cv2

from tfp_core.bags import Bag, BagMessage
from tfp_core.bags.video import is_video, messages_with_pictures
from tfp_core.cache import cache_dir
from tfp_core.config import TaskConfig
from tfp_core.errors import TfpError
from tfp_core.review.recording import Camera
from tfp_core.sensing.images import decode_image
from tfp_core.sensing.stamps import cdr_stamp_ns

_PLAIN_JPEGS = ("jpeg", "jpg", "rgb8; jpeg compressed bgr8", "bgr8; jpeg compressed bgr8")
_QUALITY = 92

_Places = dict[tuple[str, int], list[tuple[BagMessage, int, int]]]  # by topic and log time


def _jpeg(message: Any, bits: int | None) -> bytes:
    if getattr(message, "format", "") in _PLAIN_JPEGS:
        return bytes(message.data)
    bgr = cv2.cvtColor(decode_image(message, bits), cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, _QUALITY])[1].tobytes()


class Pictures:
    """A whole MCAP file is read by its index. Any other bag's frames are first copied out."""

    def __init__(self, path: Path, cameras: Sequence[Camera], config: TaskConfig | None) -> None:
        self._path = path
        self._cameras = cameras
        self._bits = {camera.name: camera.bits for camera in config.cameras} if config else {}
        self._bag: Bag | None = None
        self._copy: tuple[IO[bytes], _Places] | None = None
        self._lock = threading.Lock()

    def _copy_out(self, bag: Bag) -> tuple[IO[bytes], _Places]:
        file = tempfile.TemporaryFile(dir=cache_dir("unpacked"))  # noqa: SIM115
        places: _Places = defaultdict(list)
        for raw in messages_with_pictures(bag, [camera.topic for camera in self._cameras]):
            place = raw._replace(data=b""), file.tell(), file.write(raw.data)
            places[raw.topic, raw.log_time_ns].append(place)
        file.flush()
        return file, places

    def _logged_at(self, bag: Bag, topic: str, log_time_ns: int) -> list[BagMessage]:
        is_plain = topic in bag.topics and not is_video(bag, topic)
        if is_plain and (found := bag.messages_at(topic, log_time_ns)):
            return found
        file, places = self._copy = self._copy or self._copy_out(bag)
        return [
            raw._replace(data=os.pread(file.fileno(), size, start))
            for raw, start, size in places[topic, log_time_ns]
        ]

    def jpeg(self, camera: int, frame: int) -> bytes:
        source = self._cameras[camera]
        _, stamp_ns, log_time_ns = source.frames[frame].tolist()
        with self._lock:
            bag = self._bag = self._bag or Bag(self._path)
            found = self._logged_at(bag, source.topic, log_time_ns)
        for raw in found:
            if cdr_stamp_ns(raw.data) == stamp_ns:
                return _jpeg(bag.decode(raw), self._bits.get(source.name))
        raise TfpError(f"{self._path}: {source.topic}: frame {frame} is no longer there.")

    def close(self) -> None:
        with self._lock:
            if self._bag:
                self._bag.close()
            if self._copy:
                self._copy[0].close()
            self._bag = None
            self._copy = None
