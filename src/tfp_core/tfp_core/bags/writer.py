"""Writing one take as a rosbag2 directory that Humble, Jazzy and Foxglove all open."""

from __future__ import annotations

import contextlib
import errno
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from mcap.writer import CompressionType, Writer

from tfp_core import __version__
from tfp_core.atomic import replacing
from tfp_core.bags.definitions import full_type, message_definition
from tfp_core.bags.layout import METADATA
from tfp_core.bags.take import NOT_CLOSED, TAKE_RECORD, TakeInfo
from tfp_core.errors import TfpError, suggest
from tfp_core.paths import expand_home

_COMPRESSION = {kind.name.lower(): kind for kind in CompressionType}
_FOREVER = {"sec": 9223372036, "nsec": 854775807}
# Integer policies inside a string: the only form that both Humble and Jazzy can play.
_LATCHED_QOS = yaml.safe_dump(
    [
        {
            "history": 1,
            "depth": 1,
            "reliability": 1,
            "durability": 1,
            "deadline": dict(_FOREVER),
            "lifespan": dict(_FOREVER),
            "liveliness": 1,
            "liveliness_lease_duration": dict(_FOREVER),
            "avoid_ros_namespace_conventions": False,
        }
    ],
    sort_keys=False,
).strip()


class WriteFailed(TfpError):
    """The disk is full or failing. What reached it stays readable, as an incomplete take."""


def claim_take_dir(folder: str | Path, task: str) -> Path:
    """Create and return `folder/task_NNNN` with the next number. Atomic between processes."""
    if not re.fullmatch(r"\w[\w-]{0,99}", task, re.ASCII):
        raise TfpError(f"Task name '{task}' may hold only letters, digits, '_' and '-'.")
    folder = expand_home(folder)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        # Takes set aside in a hidden folder keep their numbers, so that they can come back.
        taken = [*folder.glob(f"{task}_*"), *folder.glob(f".*/{task}_*")]
        matches = (re.match(rf"{task}_(\d+)(?![\w-])", path.name) for path in taken)
        number = max((int(match[1]) for match in matches if match), default=0)
        while True:
            number += 1
            path = folder / f"{task}_{number:04d}"
            with contextlib.suppress(FileExistsError):
                path.mkdir()
                return path
    except OSError as error:
        raise WriteFailed(
            f"{folder}: cannot hold a new take: {error.strerror}. Choose another output folder."
        ) from error


@dataclass
class _Channel:
    id: int
    type: str
    qos: str
    count: int = 0


def _absolute(topic: str) -> str:
    return "/" + topic.lstrip("/")


class BagWriter:
    """Writes into a new or empty directory, from one thread at a time.

    As a context manager it closes the take, or marks it incomplete if the block raises.
    """

    def __init__(self, path: str | Path, take: TakeInfo, compression: str = "zstd") -> None:
        if compression not in _COMPRESSION:
            raise TfpError(f"No compression '{compression}'. {suggest(compression, _COMPRESSION)}")
        self.path = Path(path)
        self.take = take
        if self.path.exists() and (not self.path.is_dir() or any(self.path.iterdir())):
            raise TfpError(f"{self.path}: already exists and is never overwritten. Choose another.")
        self._file_name = f"{self.path.resolve().name}_0.mcap"
        self._channels: dict[str, _Channel] = {}
        self._schemas: dict[str, int] = {}
        self._span_ns: tuple[int, int] | None = None
        self._failure: WriteFailed | None = None
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            self._file = (self.path / self._file_name).open("xb")
        except OSError as error:
            raise WriteFailed(f"{self.path}: cannot be created: {error.strerror}.") from error
        self._mcap = Writer(self._file, compression=_COMPRESSION[compression])
        with self._writing():
            self._mcap.start(profile="ros2", library=f"tfp {__version__}")
        self.update()
        self._list_contents()

    @property
    def closed(self) -> bool:
        return self._file.closed

    @property
    def counts(self) -> dict[str, int]:
        """Messages written so far, by absolute topic name."""
        return {topic: channel.count for topic, channel in self._channels.items()}

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        if self._failure is not None:
            raise self._failure
        if self.closed:
            raise ValueError(f"{self.path} is closed")
        try:
            yield
        except OSError as error:
            # Anything appended after half a record would be unreadable, so the file ends here.
            with contextlib.suppress(OSError):
                self._file.close()
            full = error.errno in (errno.ENOSPC, errno.EDQUOT)
            self._failure = WriteFailed(
                f"{self.path}: {'the disk is full' if full else error.strerror or error}. "
                "What was written can be read, as an incomplete take. "
                f"{'Free some space' if full else 'Check the disk'} and record it again."
            )
            raise self._failure from error

    def add_topic(
        self, name: str, type_name: str, definition: str | None = None, *, latched: bool = False
    ) -> None:
        """Declare a topic. A type that ROS does not ship needs its `message_definition`."""
        name, kind = _absolute(name), full_type(type_name)
        if name in self._channels:
            if self._channels[name].type != kind:
                raise TfpError(f"{name}: is already recorded as {self._channels[name].type}.")
            return
        qos = _LATCHED_QOS if latched else ""
        with self._writing():
            if kind not in self._schemas:
                text = message_definition(kind) if definition is None else definition
                self._schemas[kind] = self._mcap.register_schema(kind, "ros2msg", text.encode())
            channel_id = self._mcap.register_channel(
                name, "cdr", self._schemas[kind], {"offered_qos_profiles": qos}
            )
        self._channels[name] = _Channel(channel_id, kind, qos)

    def write(self, topic: str, log_time_ns: int, data: bytes) -> None:
        """Append a serialised message. `log_time_ns` is when it arrived, and paces playback."""
        channel = self._channels[_absolute(topic)]
        time_ns = int(log_time_ns)
        with self._writing():
            self._mcap.add_message(channel.id, time_ns, data, time_ns, channel.count % 2**32)
        channel.count += 1
        first_ns, last_ns = self._span_ns or (time_ns, time_ns)
        self._span_ns = min(first_ns, time_ns), max(last_ns, time_ns)
        if channel.count == 1:
            self._list_contents()

    def _list_contents(self) -> None:
        """Keep metadata.yaml current, since rosbag2 opens no folder without it.

        It is not synced, which could stall a recording, and our own reader does not need it.
        """
        scratch = self.path / f".{METADATA}.partial"
        with self._writing():
            try:
                scratch.write_text(self._metadata_text(), "utf-8")
                scratch.replace(self.path / METADATA)
            finally:
                scratch.unlink(missing_ok=True)

    def flush(self, sync: bool = False) -> None:
        """Make everything so far survive a killed process; with `sync`, a power cut too."""
        with self._writing():
            self._mcap.flush()
            if sync:
                os.fsync(self._file.fileno())
        self._list_contents()

    def update(self, **take_updates: Any) -> None:
        """Change the take's description now, so that a killed writer still leaves the change."""
        self.take = self.take.updated(**take_updates)
        with self._writing():
            self._describe(self.take.updated(interrupted=NOT_CLOSED))
            self._file.flush()

    def _describe(self, take: TakeInfo) -> None:
        self._mcap.add_metadata(TAKE_RECORD, {"json": take.model_dump_json()})

    def close(self, **take_updates: Any) -> None:
        """Finish the take. `interrupted="why"` makes it a valid bag but an incomplete take.

        Does nothing if the writer is closed already, as it is after a `WriteFailed`.
        """
        if self.closed:
            return
        self.take = self.take.updated(**take_updates)
        self.flush(sync=True)  # the take may claim to be whole only once its messages are safe
        with self._writing():
            self._describe(self.take)
            self._mcap.finish()
            self._file.flush()
            os.fsync(self._file.fileno())
            self._file.close()
            with replacing(self.path / METADATA) as scratch:
                scratch.write_text(self._metadata_text(), "utf-8")

    def _metadata_text(self) -> str:
        return yaml.safe_dump(self._metadata(), sort_keys=False)

    def _metadata(self) -> dict[str, Any]:
        first_ns, last_ns = self._span_ns or (0, 0)

        def extent() -> dict[str, Any]:  # built twice, or YAML would alias the second use
            return {
                "starting_time": {"nanoseconds_since_epoch": first_ns},
                "duration": {"nanoseconds": last_ns - first_ns},
                "message_count": sum(self.counts.values()),
            }

        topics = [
            {
                "topic_metadata": {
                    "name": name,
                    "type": channel.type,
                    "serialization_format": "cdr",
                    "offered_qos_profiles": channel.qos,
                },
                "message_count": channel.count,
            }
            for name, channel in self._channels.items()
        ]
        return {
            "rosbag2_bagfile_information": {
                "version": 5,  # Humble's own; Jazzy reads it, whereas Humble cannot read Jazzy's 9
                "storage_identifier": "mcap",
                **extent(),
                "topics_with_message_count": topics,
                "compression_format": "",
                "compression_mode": "",
                "relative_file_paths": [self._file_name],
                "files": [{"path": self._file_name, **extent()}],
            }
        }

    def __enter__(self) -> BagWriter:
        return self

    def __exit__(self, kind: type[BaseException] | None, error: object, _: object) -> None:
        if kind is None:
            self.close()
        else:
            with contextlib.suppress(WriteFailed):
                self.close(interrupted=str(error) or kind.__name__)
