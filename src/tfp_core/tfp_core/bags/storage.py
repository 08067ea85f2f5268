"""What every kind of storage file offers, and decompression within limits."""

from __future__ import annotations

import abc
import bz2
import shutil
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import lz4.frame
import zstandard

from tfp_core.errors import TfpError

MAX_RECORD_BYTES = 512 << 20  # one chunk or message, decompressed
MAX_UNPACKED_BYTES = 256 << 30  # one .zstd storage file, decompressed
MAX_UNPACKED_RATIO = 5000  # applies above MAX_RECORD_BYTES; recordings of a still scene reach 1000
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"

_BLOCK = 4 << 20


class Damaged(Exception):
    """Part of a file cannot be read. The rest may still be good."""


class BagMessage(NamedTuple):
    """One message, still serialised. Images and joint states are CDR even in a ROS 1 bag."""

    topic: str
    type: str
    log_time_ns: int
    data: bytes
    encoding: str = "cdr"


@dataclass
class TopicInfo:
    type: str
    count: int = 0
    definition: str = ""  # empty where the bag stores none


class Storage(abc.ABC):
    """One file of a bag. It holds the file open only while `messages` runs."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.topics: dict[str, TopicInfo] = {}
        self.metadata: dict[str, dict[str, str]] = {}  # the last record of each name
        self.damage: list[str] = []

    def note_damage(self, text: str) -> None:
        if text not in self.damage:
            self.damage.append(text)

    def count_by_reading(self) -> None:
        """For a file without a usable index."""
        for message in self.messages(None):
            self.topics[message.topic].count += 1

    def messages_at(self, topic: str, log_time_ns: int) -> list[BagMessage] | None:
        """Those logged at one time. None if the file has no index that finds them."""
        return None

    @abc.abstractmethod
    def messages(self, topics: Collection[str] | None) -> Iterator[BagMessage]:
        """In the order written. Skips what is damaged, and notes it."""


def check_record_size(size: int, path: Path) -> None:
    if size > MAX_RECORD_BYTES:
        raise TfpError(
            f"{path}: holds a chunk or message of over {MAX_RECORD_BYTES >> 20} MiB, which is the "
            "limit. The file is damaged, or needs rewriting with smaller chunks."
        )


def _stated_zstd_size(start: bytes) -> int:
    try:
        return int(zstandard.frame_content_size(start))
    except zstandard.ZstdError:
        return -1


def decompress(codec: str, data: bytes, path: Path) -> bytes:
    """One chunk or message. Never builds more than the limit, whatever size it claims."""
    if codec in ("", "none"):
        return data
    most = MAX_RECORD_BYTES + 1
    try:
        if codec == "zstd":
            check_record_size(_stated_zstd_size(data), path)
            reader = zstandard.ZstdDecompressor().stream_reader(data, read_across_frames=True)
            blocks = iter(lambda: reader.read(_BLOCK), b"")
        elif codec in ("lz4", "bz2"):
            stream = lz4.frame.LZ4FrameDecompressor() if codec == "lz4" else bz2.BZ2Decompressor()
            first = [data]
            blocks = iter(
                lambda: (
                    b"" if stream.eof else stream.decompress(first.pop() if first else b"", _BLOCK)
                ),
                b"",
            )
        else:
            raise Damaged(f"compression '{codec[:20]}' is not read")
        parts, size = [], 0
        while size < most and (block := next(blocks, b"")):
            parts.append(block)
            size += len(block)
    except (zstandard.ZstdError, RuntimeError, OSError, EOFError) as error:
        raise Damaged(f"{codec} data cannot be decompressed") from error
    check_record_size(size, path)
    return b"".join(parts)


def unpack_file(source: Path, target: Path) -> bool:
    """Decompress a .zstd storage file. False if it broke off, leaving what could be read."""
    by_ratio = max(MAX_RECORD_BYTES, MAX_UNPACKED_RATIO * source.stat().st_size)
    limit, free = min(MAX_UNPACKED_BYTES, by_ratio), shutil.disk_usage(target.parent).free

    def check(size: int) -> None:
        if size > limit:
            raise TfpError(
                f"{source}: decompresses to over {limit >> 20:,} MiB, the limit for a file of its "
                "size. If that is right, decompress it yourself with `zstd -d`."
            )
        if size > 0.9 * free:
            raise TfpError(
                f"{source}: does not fit into {target.parent} when decompressed. "
                "Set TFP_CACHE_DIR to a folder on a larger disk."
            )

    with source.open("rb") as packed, target.open("wb") as unpacked:
        check(_stated_zstd_size(packed.read(18)))
        packed.seek(0)
        reader = zstandard.ZstdDecompressor().stream_reader(packed, read_across_frames=True)
        try:
            while block := reader.read(_BLOCK):
                check(unpacked.tell() + len(block))
                unpacked.write(block)
        except zstandard.ZstdError:
            return False
    return True
