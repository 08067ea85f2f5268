"""Cameras that were recorded as video packets, read as the pictures that those stand for."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import Any

from tfp_core.bags.definitions import IMAGE, VIDEO_TYPES, full_type
from tfp_core.bags.encode import encode_image
from tfp_core.bags.reader import Bag
from tfp_core.bags.storage import BagMessage
from tfp_core.errors import TfpError, import_extra
from tfp_core.sensing.images import MAX_IMAGE_PIXELS
from tfp_core.sensing.stamps import stamp_ns

# By a pattern in the name of the format or of its encoder, such as `libx264` or `hevc_nvenc`.
_DECODERS = {"264": "h264", "265|hevc": "hevc", "vp9": "vp9", "av1": "libdav1d"}


class _Video:
    """One topic's decoder. A picture may come out later than its packet went in."""

    def __init__(self, bag: Bag, topic: str) -> None:
        self._bag, self._topic = bag, topic
        self._av = import_extra("av", "lerobot")
        self._codec: Any = None
        self._times_ns: list[tuple[int, int]] = []  # each packet's stamp and log time

    def _open(self, name: str) -> Any:
        for pattern, decoder in _DECODERS.items():
            if re.search(pattern, name, re.IGNORECASE):
                codec = self._av.CodecContext.create(decoder, "r")
                codec.options = {"max_pixels": str(MAX_IMAGE_PIXELS), "err_detect": "explode"}
                codec.thread_count = 1
                return codec
        raise TfpError(
            f"{self._bag.path}: {self._topic}: is '{name}' video. "
            "H.264, H.265, VP9 and AV1 are read."
        )

    def add(self, raw: BagMessage) -> list[BagMessage]:
        message = self._bag.decode(raw)
        is_foxglove = hasattr(message, "timestamp")
        self._codec = self._codec or self._open(message.format if is_foxglove else message.encoding)
        if not len(message.data):  # to the decoder, that would be the end
            return []
        packet = self._av.Packet(bytes(message.data))
        packet.pts = len(self._times_ns)
        stamp = message.timestamp if is_foxglove else message.header.stamp
        self._times_ns.append((stamp_ns(stamp), raw.log_time_ns))
        return self.pictures(packet)

    def pictures(self, packet: Any = None) -> list[BagMessage]:
        """Without a packet, those that are still held back."""
        try:
            frames = self._codec.decode(packet) if self._codec else []
        except self._av.FFmpegError:  # damaged, or from before the first key frame
            return []
        found = []
        for frame in frames:
            if frame.pts is not None and not frame.is_corrupt:
                stamp, log_time_ns = self._times_ns[frame.pts]
                data = encode_image(stamp, frame.to_ndarray(format="rgb24"))
                found.append(BagMessage(self._topic, IMAGE, log_time_ns, data, "cdr"))
        return found


def is_video(bag: Bag, topic: str) -> bool:
    return full_type(bag.topics[topic].type) in VIDEO_TYPES


def messages_with_pictures(bag: Bag, topics: Iterable[str]) -> Iterator[BagMessage]:
    """`Bag.messages`, with an `Image` in place of each video packet that gives a picture."""
    topics = list(topics)
    videos = {topic: _Video(bag, topic) for topic in topics if is_video(bag, topic)}
    for raw in bag.messages(topics):
        yield from videos[raw.topic].add(raw) if raw.topic in videos else [raw]
    for video in videos.values():
        yield from video.pictures()
