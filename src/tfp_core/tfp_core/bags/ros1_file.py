"""ROS 1 bags (format 2.0), read without their index, which a killed recorder never writes."""

from __future__ import annotations

import io
import struct
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import BinaryIO

from tfp_core.bags.definitions import full_type
from tfp_core.bags.mcap_file import CUT_OFF
from tfp_core.bags.storage import (
    BagMessage,
    Damaged,
    Storage,
    TopicInfo,
    check_record_size,
    decompress,
)
from tfp_core.sensing.stamps import NS_PER_S

MAGIC = b"#ROSBAG V2.0\n"

_MESSAGE, _BAG_HEADER, _CHUNK, _CHUNK_INFO, _CONNECTION = (bytes([op]) for op in (2, 3, 5, 6, 7))
_UNREADABLE = (Damaged, KeyError, ValueError, struct.error)

_Record = tuple[dict[bytes, bytes], bytes]


def _fields(block: bytes) -> dict[bytes, bytes]:
    fields, at = {}, 0
    while at < len(block):
        (length,) = struct.unpack_from("<I", block, at)
        name, _, value = block[at + 4 : at + 4 + length].partition(b"=")
        fields[name] = value
        at += 4 + length
    return fields


def _number(field: bytes) -> int:
    return int.from_bytes(field, "little")


def _records(file: BinaryIO, end: int, path: Path) -> Iterator[_Record]:
    def block() -> bytes:
        (length,) = struct.unpack("<I", file.read(4))
        if file.tell() + length > end:
            raise Damaged(CUT_OFF)
        check_record_size(length, path)
        return file.read(length)

    while file.tell() < end:
        yield _fields(block()), block()


class Ros1File(Storage):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._size = path.stat().st_size
        self._connections: dict[int, str] = {}
        try:
            self._read_index()
        except _UNREADABLE:
            self.note_damage(CUT_OFF)
            for info in self.topics.values():
                info.count = 0
            self.count_by_reading()

    def _read_index(self) -> None:
        with self.path.open("rb") as file:
            file.seek(len(MAGIC))
            header, _ = next(_records(file, self._size, self.path), ({}, b""))
            if header[b"op"] != _BAG_HEADER or not 0 < _number(header[b"index_pos"]) <= self._size:
                raise Damaged(CUT_OFF)
            file.seek(_number(header[b"index_pos"]))
            chunks = 0
            for fields, data in _records(file, self._size, self.path):
                if fields[b"op"] == _CONNECTION:
                    self._connect(fields, data)
                elif fields[b"op"] == _CHUNK_INFO:
                    chunks += 1
                    for connection, count in struct.iter_unpack("<II", data):
                        self.topics[self._connections[connection]].count += count
            if chunks != _number(header[b"chunk_count"]):
                raise Damaged(CUT_OFF)

    def _connect(self, fields: dict[bytes, bytes], data: bytes) -> None:
        topic, about = fields[b"topic"].decode(), _fields(data)
        definition = about.get(b"message_definition", b"").decode(errors="replace")
        self.topics.setdefault(topic, TopicInfo(full_type(about[b"type"].decode()), 0, definition))
        self._connections[_number(fields[b"conn"])] = topic

    def _unchunk(self, fields: dict[bytes, bytes], data: bytes) -> Iterator[_Record]:
        if fields[b"op"] != _CHUNK:
            yield fields, data  # also the records of a chunk whose size was never filled in
            return
        try:
            check_record_size(_number(fields[b"size"]), self.path)
            plain = decompress(fields[b"compression"].decode(), data, self.path)
            yield from _records(io.BytesIO(plain), len(plain), self.path)
        except _UNREADABLE:
            self.note_damage("has damaged chunks, whose messages are left out")

    def messages(self, topics: Collection[str] | None) -> Iterator[BagMessage]:
        with self.path.open("rb") as file:
            file.seek(len(MAGIC))
            try:
                for record in _records(file, self._size, self.path):
                    for fields, data in self._unchunk(*record):
                        if fields[b"op"] == _CONNECTION:
                            self._connect(fields, data)
                        elif fields[b"op"] == _MESSAGE:
                            topic = self._connections[_number(fields[b"conn"])]
                            if topics is None or topic in topics:
                                sec, nanosec = struct.unpack("<II", fields[b"time"])
                                time_ns, kind = sec * NS_PER_S + nanosec, self.topics[topic].type
                                yield BagMessage(topic, kind, time_ns, data, "ros1")
            except _UNREADABLE:
                self.note_damage(CUT_OFF)
