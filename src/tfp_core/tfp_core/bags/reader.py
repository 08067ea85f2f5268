"""One bag of any kind, read as far as it can be and never changed."""

from __future__ import annotations

import contextlib
import os
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from tfp_core.bags import mcap_file, ros1_file, sqlite_file
from tfp_core.bags.definitions import (
    IMAGE_TYPES,
    JOINT_STATE,
    decode_cdr_image,
    full_type,
    standard_types,
    types_from,
)
from tfp_core.bags.layout import METADATA, read_layout
from tfp_core.bags.storage import (
    ZSTD_MAGIC,
    BagMessage,
    Damaged,
    Storage,
    TopicInfo,
    decompress,
    unpack_file,
)
from tfp_core.bags.take import NOT_CLOSED, TAKE_FORMAT, TAKE_RECORD, TakeInfo, parse_stored
from tfp_core.cache import cache_dir
from tfp_core.config import validate
from tfp_core.errors import TfpError, suggest

# Unchanged in every ROS release, so a bag's own definition, which may be odd, is never needed.
_SENSOR_TYPES = (*IMAGE_TYPES, JOINT_STATE)


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(16)


class Bag:
    """A rosbag2 folder, one .mcap, .db3 or .zstd file, or a ROS 1 bag.

    Opening reads the index, or the whole file if there is none. Damage inside an indexed file
    shows in `problems`, `complete` and the counts once `messages` has run to its end.
    """

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self.topics: dict[str, TopicInfo] = {}
        self.take: TakeInfo | None = None
        self._scratch: tempfile.TemporaryDirectory[str] | None = None
        self._storages: list[Storage] = []
        try:
            layout = read_layout(self.path)
            self._remarks = layout.remarks
            self._damage = [
                f"{name} is listed in {METADATA} but missing" for name in layout.missing
            ]
            self._open_all(layout.files)
            self._read_take()
        except BaseException as error:
            self.close()
            if isinstance(error, OSError):
                raise TfpError(f"{error.filename or self.path}: {error.strerror}.") from error
            raise
        if self.take and self.take.interrupted == NOT_CLOSED:
            return  # its counts are those of some moment before the end
        for name, expected in layout.expected_counts.items():
            found = self.topics[name].count if name in self.topics else 0
            if found != expected:
                text = f"{name}: holds {found} messages, but {METADATA} says {expected}"
                self._remarks.append(text)

    def _open_all(self, files: list[Path]) -> None:
        for file in files:
            try:
                self._storages.append(self._open(file))
            except Damaged as error:
                if not self._storages and file == files[-1]:
                    raise TfpError(f"{file}: {error}. Check the path, or copy it again.") from error
                self._damage.append(f"{file.name} {error}")
        for storage in self._storages:
            for name, info in storage.topics.items():
                self.topics.setdefault(name, replace(info, count=0)).count += info.count

    def _scratch_file(self, name: str) -> Path:
        if self._scratch is None:
            self._scratch = tempfile.TemporaryDirectory(dir=cache_dir("unpacked"))
        return Path(self._scratch.name) / name

    def _open(self, file: Path) -> Storage:
        start = _start(file)
        if start.startswith(ZSTD_MAGIC):
            packed, file = file, self._scratch_file(file.name.removesuffix(".zstd"))
            if not unpack_file(packed, file):
                self._damage.append(f"{packed.name} is damaged; read as far as it goes")
            start = _start(file)
        if start.startswith(mcap_file.MAGIC):
            return mcap_file.McapFile(file)
        if start.startswith(ros1_file.MAGIC):
            return ros1_file.Ros1File(file)
        if not start.startswith(sqlite_file.MAGIC):
            raise Damaged("is not an MCAP, SQLite or ROS 1 bag" if start else "is empty")
        journal = file.with_name(file.name + "-wal")
        if not journal.is_file() or journal.stat().st_size == 0:
            if torn := sqlite_file.torn_bytes(file):
                if file != (copy := self._scratch_file(file.name)):
                    file = shutil.copyfile(file, copy)
                os.truncate(file, file.stat().st_size - torn)
            return sqlite_file.SqliteFile(file)
        self._damage.append(
            f"{file.name} was never closed; its last messages are in {journal.name}"
        )
        for source in (file, journal):  # reading a journal writes to it
            shutil.copyfile(source, self._scratch_file(source.name))
        return sqlite_file.SqliteFile(self._scratch_file(file.name), private=True)

    def _read_take(self) -> None:
        for storage in self._storages:
            if record := storage.metadata.get(TAKE_RECORD):
                source = f"{self.path}, its take description"
                data = parse_stored(record.get("json", ""), TAKE_FORMAT, source)
                self.take = validate(TakeInfo, data, source)

    @property
    def damage(self) -> list[str]:
        """Why the bag is incomplete."""
        found = [f"{s.path.name} {text}" for s in self._storages for text in s.damage]
        if self.take and self.take.interrupted:
            found.insert(0, f"the take is incomplete: {self.take.interrupted}")
        return found + self._damage

    @property
    def complete(self) -> bool:
        return not self.damage

    @property
    def problems(self) -> list[str]:
        """The damage, then oddities that cost no messages."""
        return self.damage + self._remarks

    def messages(self, topics: Iterable[str] | None = None) -> Iterator[BagMessage]:
        """The messages of `topics`, by the bag's own names, in the order that they were written."""
        wanted = None if topics is None else set(topics)
        counts: Counter[str] = Counter()
        for storage in self._storages:
            for message in storage.messages(wanted):
                try:
                    message = self._as_plain_cdr(message, storage.path)
                except Damaged:
                    storage.note_damage(f"has damaged messages on {message.topic}")
                    continue
                counts[message.topic] += 1
                self.topics.setdefault(message.topic, TopicInfo(message.type))
                yield message
        for name, info in self.topics.items():
            if (wanted is None or name in wanted) and counts[name] != info.count:
                self._damage.append(f"{name}: {counts[name]} of {info.count} messages can be read")
                info.count = counts[name]

    def messages_at(self, topic: str, log_time_ns: int) -> list[BagMessage] | None:
        """A topic's messages of one log time, found by index. None if a file has no index."""
        found = []
        for storage in self._storages:
            if (messages := storage.messages_at(topic, log_time_ns)) is None:
                return None
            with contextlib.suppress(Damaged):
                found += [self._as_plain_cdr(message, storage.path) for message in messages]
        return found

    @staticmethod
    def _as_plain_cdr(message: BagMessage, path: Path) -> BagMessage:
        # CDR starts with a zero, so this needs no word from metadata.yaml.
        if message.encoding == "cdr" and message.data.startswith(ZSTD_MAGIC):
            return message._replace(data=decompress("zstd", message.data, path))
        if message.encoding == "ros1" and (kind := full_type(message.type)) in _SENSOR_TYPES:
            try:
                data = bytes(standard_types().ros1_to_cdr(message.data, kind))
            except Exception as error:  # generated code, which fails in many ways on bad bytes
                raise Damaged(str(error)) from error
            return message._replace(data=data, encoding="cdr")
        return message

    def decode(self, message: BagMessage) -> Any:
        """The message as an object with the fields of its type."""
        kind, ros1 = full_type(message.type), message.encoding == "ros1"
        where = f"{self.path}: {message.topic}"
        if message.encoding not in ("cdr", "ros1"):
            raise TfpError(f"{where}: is encoded as '{message.encoding}'; only ROS's are read.")
        definition = "" if kind in _SENSOR_TYPES else self.topics[message.topic].definition
        if not definition and kind not in standard_types(ros1).fielddefs:
            raise TfpError(
                f"{where}: the bag holds no definition of {message.type}. "
                "Record it again as MCAP, which stores definitions."
            )
        try:
            if kind in IMAGE_TYPES and not ros1:
                return decode_cdr_image(message.data, kind)
            types = types_from(((kind, definition),), ros1) if definition else standard_types(ros1)
            return (types.deserialize_ros1 if ros1 else types.deserialize_cdr)(message.data, kind)
        except Exception as error:  # as above
            raise TfpError(f"{where}: a message is not a valid {message.type}.") from error

    def find(self, topic: str, recorded_as: str = "", others: Iterable[str] = ()) -> str | None:
        """The bag's name for a config's topic, or None.

        In order: the name itself or its `/compressed` twin, the name that the take recorded for
        the same role, then either under one namespace. `others` are the config's other topics,
        whose matches are not candidates. A topic with messages wins over an empty one.
        """

        def forms(name: str) -> list[str]:
            base = name.strip("/").removesuffix("/compressed")
            return [
                f"/{form}" for form in dict.fromkeys((name.strip("/"), base, base + "/compressed"))
            ]

        own = forms(topic) + (forms(recorded_as) if recorded_as else [])
        longer = tuple(
            f for other in others for f in forms(other) if f.endswith(tuple(own)) and f not in own
        )
        for pool in ([n for n, info in self.topics.items() if info.count], list(self.topics)):
            names = {"/" + name.lstrip("/"): name for name in pool}
            if exact := [names[form] for form in own if form in names]:
                return exact[0]
            nested = [
                n for form in own for n in names if n.endswith(form) and not n.endswith(longer)
            ]
            streams = sorted({name.removesuffix("/compressed") for name in nested})
            if len(streams) > 1:
                raise TfpError(
                    f"{self.path}: '{topic}' could be any of {', '.join(streams)}. "
                    "Give the whole name in the task's config."
                )
            if nested:
                return names[nested[0]]
        return None

    def resolve(self, topic: str, recorded_as: str = "", others: Iterable[str] = ()) -> str:
        """Like `find`, but a topic that is not there is an error."""
        found = self.find(topic, recorded_as, others)
        if found is None:
            raise TfpError(f"{self.path}: has no topic '{topic}'. {suggest(topic, self.topics)}")
        return found

    def close(self) -> None:
        if self._scratch is not None:
            self._scratch.cleanup()
            self._scratch = None

    def __enter__(self) -> Bag:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
