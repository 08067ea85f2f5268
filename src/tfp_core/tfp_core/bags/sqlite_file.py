"""rosbag2's SQLite files, of every schema, opened so that nothing on disk changes."""

from __future__ import annotations

import contextlib
import sqlite3
from collections.abc import Collection, Iterator
from pathlib import Path

from tfp_core.bags.storage import BagMessage, Storage, TopicInfo, check_record_size
from tfp_core.errors import TfpError

MAGIC = b"SQLite format 3\0"

_DAMAGED = "is cut off or damaged; read as far as it goes"


def torn_bytes(path: Path) -> int:
    """The length of a last page that is cut short, which SQLite would silently fill with zeros."""
    with path.open("rb") as file:
        stated = int.from_bytes(file.read(18)[16:], "big")
    return path.stat().st_size % (stated if stated > 1 else 65536)


class SqliteFile(Storage):
    """`private` says that the file is our own copy, into which SQLite may replay a journal."""

    def __init__(self, path: Path, private: bool = False) -> None:
        super().__init__(path)
        self._uri = path.absolute().as_uri() + ("" if private else "?immutable=1")
        try:
            with self._connect() as database:
                rows = database.execute("SELECT id, name, type, serialization_format FROM topics")
                self._channels = {row[0]: tuple(map(str, row[1:])) for row in rows}
                definitions = self._definitions(database)
        except sqlite3.DatabaseError as error:
            raise TfpError(
                f"{path}: is not a readable rosbag2 database ({error}). Copy it again, or try "
                "`sqlite3 FILE .recover`."
            ) from error
        for name, type_name, _ in self._channels.values():
            self.topics[name] = TopicInfo(type_name, 0, definitions.get(type_name, ""))
        try:
            with self._connect() as database:
                query = "SELECT topic_id, count(*) FROM messages NOT INDEXED GROUP BY topic_id"
                counts = database.execute(query).fetchall()
                (page_bytes,) = database.execute("PRAGMA page_size").fetchone()
            whole = private or self._stated_pages() * page_bytes <= path.stat().st_size
        except sqlite3.DatabaseError:
            counts, whole = [], False
        if whole:
            for topic_id, count in counts:
                if topic_id in self._channels:
                    self.topics[self._channels[topic_id][0]].count += count
        else:
            self.note_damage(_DAMAGED)
            self.count_by_reading()

    def _stated_pages(self) -> int:
        with self.path.open("rb") as file:
            return int.from_bytes(file.read(32)[28:], "big")

    @contextlib.contextmanager
    def _connect(self) -> Iterator[sqlite3.Connection]:
        with contextlib.closing(sqlite3.connect(self._uri, uri=True)) as database:
            database.text_factory = lambda text: text.decode(errors="replace")
            # Otherwise SQLite refuses a file that is shorter than its header says.
            database.execute("PRAGMA writable_schema = ON")
            yield database

    @staticmethod
    def _definitions(database: sqlite3.Connection) -> dict[str, str]:
        query = "SELECT topic_type, encoded_message_definition FROM message_definitions"
        try:
            return {name: str(text or "") for name, text in database.execute(query)}
        except sqlite3.DatabaseError:
            return {}  # before Iron there is no such table

    def messages(self, topics: Collection[str] | None) -> Iterator[BagMessage]:
        ids = [key for key, row in self._channels.items() if topics is None or row[0] in topics]
        query = (
            "SELECT topic_id, timestamp, data FROM messages NOT INDEXED "
            f"WHERE topic_id IN ({','.join('?' * len(ids))}) ORDER BY id"
        )
        try:
            with self._connect() as database:
                for topic_id, log_time_ns, data in database.execute(query, ids):
                    if not isinstance(data, bytes) or not isinstance(log_time_ns, int):
                        self.note_damage(_DAMAGED)
                        continue
                    check_record_size(len(data), self.path)
                    topic, type_name, encoding = self._channels[topic_id]
                    yield BagMessage(topic, type_name, log_time_ns, data, encoding)
        except sqlite3.DatabaseError:
            self.note_damage(_DAMAGED)
