"""MCAP files, whole or cut off.

The records are walked here because the `mcap` package's readers give up at the first damaged
chunk, and decompress to whatever size a chunk claims.
"""

from __future__ import annotations

import contextlib
import io
import struct
import zlib
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import BinaryIO

from mcap.data_stream import ReadDataStream
from mcap.exceptions import McapError
from mcap.opcode import Opcode
from mcap.records import Channel, Chunk, Metadata, MetadataIndex, Schema, Statistics

from tfp_core.bags.storage import (
    BagMessage,
    Damaged,
    Storage,
    TopicInfo,
    check_record_size,
    decompress,
)

MAGIC = b"\x89MCAP0\r\n"
CUT_OFF = "is cut off (the recorder was killed or the copy is partial); read as far as it goes"

_RECORD = struct.Struct("<BQ")
_MESSAGE = struct.Struct("<HIQQ")
_FOOTER = struct.Struct("<BQQQI")
_CHUNK_INDEX = struct.Struct("<QQQ")  # first and last log time, and offset
_KEPT_CHUNKS = 4
_UNREADABLE = (Damaged, McapError, struct.error, ValueError, OverflowError)


def _records(file: BinaryIO, end: int, path: Path) -> Iterator[tuple[int, bytes]]:
    """Opcode and body of each record from the file's position to `end`."""
    position = file.tell()
    while position < end:
        header = file.read(_RECORD.size)
        opcode, length = _RECORD.unpack(header) if len(header) == _RECORD.size else (0, 0)
        position += _RECORD.size + length
        if opcode == 0 or position > end:  # a power cut leaves zeros
            raise Damaged(CUT_OFF)
        if opcode in (Opcode.ATTACHMENT, Opcode.MESSAGE_INDEX):
            file.seek(position)
        else:
            check_record_size(length, path)
            yield opcode, file.read(length)


def _fields(body: bytes) -> ReadDataStream:
    return ReadDataStream(io.BytesIO(body))


class McapFile(Storage):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._size = path.stat().st_size
        self._schemas: dict[int, Schema] = {}
        self._channels: dict[int, tuple[str, str, str]] = {}  # topic, type, encoding
        self._chunks: list[tuple[int, ...]] = []
        self._recent: dict[int, list[BagMessage]] = {}  # by the chunk's offset
        try:
            counted = self._read_summary()
        except _UNREADABLE:
            counted = False
        if not counted:
            self._chunks.clear()
            self.count_by_reading()

    def _read_summary(self) -> bool:
        """Take topics and counts from the end of the file. False if they are not there."""
        footer_at = self._size - _FOOTER.size - len(MAGIC)
        with self.path.open("rb") as file:
            file.seek(max(footer_at, 0))
            tail = file.read()
            if not tail.endswith(MAGIC) or not (start := _FOOTER.unpack_from(tail)[2]):
                return False
            file.seek(min(start, footer_at))
            statistics, metadata = None, []
            for opcode, body in _records(file, footer_at, self.path):
                if opcode == Opcode.STATISTICS:
                    statistics = Statistics.read(_fields(body))
                elif opcode == Opcode.CHUNK_INDEX:
                    self._chunks.append(_CHUNK_INDEX.unpack_from(body))
                elif opcode == Opcode.METADATA_INDEX:
                    metadata.append(MetadataIndex.read(_fields(body)).offset)
                else:
                    self._learn(opcode, body)
            for offset in sorted(metadata):
                file.seek(min(offset, footer_at - 1))
                self._learn(*next(_records(file, footer_at, self.path), (0, b"")))
        if statistics is None or statistics.metadata_count != len(metadata):
            return False
        counts = statistics.channel_message_counts
        if sum(counts.values()) != statistics.message_count or set(counts) - set(self._channels):
            return False
        for channel_id, count in counts.items():
            self.topics[self._channels[channel_id][0]].count += count
        return True

    def _learn(self, opcode: int, body: bytes) -> None:
        if opcode == Opcode.SCHEMA:
            schema = Schema.read(_fields(body))
            self._schemas[schema.id] = schema
        elif opcode == Opcode.CHANNEL:
            channel = Channel.read(_fields(body))
            known = self._schemas.get(channel.schema_id)
            name = known.name if known else "unknown"
            is_text = known and known.encoding in ("ros2msg", "ros2idl", "ros1msg")
            text = known.data.decode(errors="replace") if known and is_text else ""
            self._channels.setdefault(channel.id, (channel.topic, name, channel.message_encoding))
            self.topics.setdefault(channel.topic, TopicInfo(name, 0, text))
        elif opcode == Opcode.METADATA:
            record = Metadata.read(_fields(body))
            self.metadata[record.name] = record.metadata

    def _unchunk(self, body: bytes) -> Iterator[tuple[int, bytes]]:
        try:
            chunk = Chunk.read(_fields(body))
            check_record_size(chunk.uncompressed_size, self.path)
            data = decompress(chunk.compression, chunk.data, self.path)
            if chunk.uncompressed_crc not in (0, zlib.crc32(data)):
                raise Damaged("wrong checksum")
            yield from _records(io.BytesIO(data), len(data), self.path)
        except _UNREADABLE:
            self.note_damage("has damaged chunks, whose messages are left out")

    def _data_records(self, file: BinaryIO) -> Iterator[tuple[int, bytes]]:
        file.seek(len(MAGIC))
        for opcode, body in _records(file, self._size, self.path):
            if opcode in (Opcode.DATA_END, Opcode.FOOTER):
                file.seek(-len(MAGIC), io.SEEK_END)
                if file.read() == MAGIC:
                    return
                break
            if opcode == Opcode.CHUNK:
                yield from self._unchunk(body)
            else:
                yield opcode, body
        raise Damaged(CUT_OFF)

    def _read_chunk(self, offset: int) -> Iterator[BagMessage]:
        with self.path.open("rb") as file, contextlib.suppress(*_UNREADABLE):
            file.seek(min(offset, self._size))
            _, chunk = next(_records(file, self._size, self.path), (0, b""))
            for opcode, body in self._unchunk(chunk):
                if opcode == Opcode.MESSAGE:
                    channel_id, _, log_time_ns, _ = _MESSAGE.unpack_from(body)
                    if channel_id in self._channels:
                        topic, kind, encoding = self._channels[channel_id]
                        yield BagMessage(topic, kind, log_time_ns, body[_MESSAGE.size :], encoding)

    def messages_at(self, topic: str, log_time_ns: int) -> list[BagMessage] | None:
        if not self._chunks:
            return None
        found = []
        for first_ns, last_ns, offset in self._chunks:
            if first_ns <= log_time_ns <= last_ns:
                chunk = self._recent.pop(offset, None) or list(self._read_chunk(offset))
                self._recent[offset] = chunk
                if len(self._recent) > _KEPT_CHUNKS:
                    del self._recent[next(iter(self._recent))]
                found += [m for m in chunk if m.log_time_ns == log_time_ns and m.topic == topic]
        return found

    def messages(self, topics: Collection[str] | None) -> Iterator[BagMessage]:
        with self.path.open("rb") as file:
            try:
                for opcode, body in self._data_records(file):
                    if opcode != Opcode.MESSAGE:
                        self._learn(opcode, body)
                        continue
                    channel_id, _, log_time_ns, _ = _MESSAGE.unpack_from(body)
                    if channel_id not in self._channels or log_time_ns >= 2**63:
                        self.note_damage("has damaged messages, which are left out")
                        continue
                    topic, type_name, encoding = self._channels[channel_id]
                    if topics is None or topic in topics:
                        data = body[_MESSAGE.size :]
                        yield BagMessage(topic, type_name, log_time_ns, data, encoding)
            except _UNREADABLE:
                self.note_damage(CUT_OFF)
