"""Reading a LeRobot data set of version 2 or 3, one episode at a time."""

from __future__ import annotations

import functools
import json
import math
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from tfp_core.errors import TfpError, suggest
from tfp_training.lerobot.files import MissingFile, describe_damage, reading
from tfp_training.lerobot.layout import Entry, Layout, list_numbers
from tfp_training.lerobot.video import frame_times_s, read_frames

STAMP_COLUMN = "stamp_ns"  # not under "observation.", which LeRobot would feed to its policies
TAKES_FILE = "meta/tfp_takes.json"

_SPARE_VIDEO_S = 0.5
_TICKS_PER_S = (1e3, 1e6, 1e9)


@dataclass(frozen=True)
class SourceEpisode:
    entry: Entry
    instruction: str
    table: Any  # its rows, in order
    frame_numbers: NDArray[np.int64]  # increasing, with gaps where rows were removed
    times_s: NDArray[np.float64]  # the timestamp column, or frame numbers over the rate

    @property
    def index(self) -> int:
        return self.entry.index

    @property
    def path(self) -> Path:
        return self.entry.tables[0]

    def __len__(self) -> int:
        return len(self.table)

    def column(self, key: str, dtype: Any = np.float64) -> NDArray[Any]:
        """(frames, values)"""
        with reading(self.path):
            return _column(self.table, key, dtype)


def _column(table: Any, key: str, dtype: Any = np.float64) -> NDArray[Any]:
    if key not in table.column_names:
        raise KeyError(key)
    return np.array(table[key].to_pylist(), dtype).reshape(len(table), -1)


def _in_order(table: Any) -> tuple[Any, NDArray[np.int64]]:
    """The rows by the first counter that tells them apart, and their frame numbers."""
    in_turn = np.arange(len(table))
    for key in ("frame_index", "index", "timestamp"):
        if key in table.column_names:
            values, order = np.unique(_column(table, key)[:, 0], return_index=True)
            if len(values) == len(table) and np.isfinite(values).all():
                numbers = values.astype(np.int64) if key == "frame_index" else in_turn
                return table.take(order), numbers
    return table, in_turn


class Source:
    def __init__(self, root: Path) -> None:
        self.root = root
        path = root / "meta/info.json"
        if not path.is_file():
            raise TfpError(
                f"{root}: is not a LeRobot data set: it has no meta/info.json. Give the folder "
                "that holds meta/ and data/, or a name on the Hub such as lerobot/pusht."
            )
        with reading(path):
            info = json.loads(path.read_bytes())
            version = str(info.get("codebase_version", "v2"))
            if not (major := re.fullmatch(r"v?([23])(\.\d+)*", version)):
                raise TfpError(f"{path}: is version {version}. Versions 2 and 3 are read.")
            self.fps = float(info["fps"])
            if not 0 < self.fps < math.inf:
                raise ValueError(f"fps is {self.fps}")
            self.features: dict[str, Any] = info["features"]
            self.cameras = [k for k, f in self.features.items() if f["dtype"] in ("image", "video")]
            self.layout = Layout(root, info, major[1] == "3")
        self._remarks: dict[str, dict[int, None]] = defaultdict(dict)
        # In version 3, many episodes in a row come from one table and one video for each camera.
        self._table = functools.lru_cache(1)(lambda path: pq.ParquetFile(path).read())
        self._frame_times_s = functools.lru_cache(len(self.cameras) + 1)(frame_times_s)

    def __len__(self) -> int:
        return len(self.layout.entries)

    @property
    def notes(self) -> list[str]:
        """What was amiss so far, and what was done about it."""
        remarks = (
            f"Episode {list_numbers(where)}: {text}" for text, where in self._remarks.items()
        )
        return [*self.layout.notes, *remarks]

    def _remark(self, entry: Entry, text: str) -> None:
        self._remarks[text][entry.index] = None

    def pick(self, chosen: str | None, usual: tuple[str, ...]) -> str | None:
        """The feature that the user chose, or else the first of the usual names that is there."""
        if chosen is not None and chosen not in self.features:
            raise TfpError(
                f"{self.root}: has no feature '{chosen}'. {suggest(chosen, self.features)}"
            )
        return chosen or next((key for key in usual if key in self.features), None)

    def is_video(self, key: str) -> bool:
        return bool(self.features[key]["dtype"] == "video")

    def require_files(self, entry: Entry, cameras: list[str]) -> None:
        """Name all of the episode's files that are missing."""
        paths = entry.tables or [self.layout.expected_table(entry)]
        videos = [self.layout.video(entry, key) for key in cameras if self.is_video(key)]
        if missing := [path for path in (*paths, *videos) if not path.is_file()]:
            raise MissingFile(*missing)

    def _instruction(self, entry: Entry, table: Any) -> str:
        listed = entry.listed.get("tasks") or ()
        listed = [listed] if isinstance(listed, str) else [str(text) for text in listed]
        if "task_index" in table.column_names:
            numbers = dict.fromkeys(_column(table, "task_index")[:, 0].tolist())
            texts = [self.layout.tasks.get(number, "") for number in numbers]
            if all(texts):
                if listed and not set(texts) & set(listed):
                    self._remark(
                        entry, "the index lists another task than task_index, which is used."
                    )
                return " ".join(texts)
        return " ".join(listed)

    def _times_s(self, entry: Entry, table: Any, numbers: NDArray[np.int64]) -> NDArray[np.float64]:
        if "timestamp" not in table.column_names:
            return numbers / self.fps
        times = _column(table, "timestamp")[:, 0]
        periods = float(np.median(np.diff(times))) * self.fps if len(times) > 1 else 1.0
        if periods == 0 or not np.isfinite(times).all():  # as epoch seconds in float32 are
            self._remark(entry, "timestamp does not advance, so time is counted by frames.")
            return numbers / self.fps
        for ticks in _TICKS_PER_S:
            if ticks / 10 < periods < ticks * 10:
                self._remark(entry, f"timestamp is read in units of 1/{ticks:,.0f} s.")
                return times / ticks
        return times

    def episode(self, entry: Entry) -> SourceEpisode:
        self.require_files(entry, [])
        parts = []
        for path in entry.tables or [self.layout.expected_table(entry)]:
            with reading(path):
                table = self._table(path)
                if entry.shares_table or not entry.tables:
                    table = table.filter(_column(table, "episode_index")[:, 0] == entry.index)
                parts.append(table)
        with reading(path):
            table = pa.concat_tables(parts)
            if not len(table):
                raise TfpError(f"{path}: has no rows of this episode.")
            table, numbers = _in_order(table)
            if entry.listed.get("length", len(table)) != len(table):
                self._remark(entry, "the index gives another length than the table, which is used.")
            times_s = self._times_s(entry, table, numbers)
            return SourceEpisode(entry, self._instruction(entry, table), table, numbers, times_s)

    def episodes(self) -> Iterator[SourceEpisode]:
        return map(self.episode, self.layout.entries)

    def _own_frames_s(self, episode: SourceEpisode, key: str, path: Path) -> NDArray[np.float64]:
        """The times of the episode's part of a video, which it may share with others."""
        times_s = self._frame_times_s(path)

        def stated_s(entry: Entry, end: str) -> Any:
            return entry.listed.get(f"videos/{key}/{end}_timestamp")

        sharers = self.layout.videos(key)[path]
        if all(stated_s(entry, "from") is not None for entry in sharers):
            sharers = sorted(sharers, key=lambda entry: stated_s(entry, "from"))
        lengths = [entry.rows or entry.listed.get("length", 0) for entry in sharers]
        if sum(lengths) == len(times_s):  # then the order settles it, however stale the times are
            first = sum(lengths[: sharers.index(episode.entry)])
            return times_s[first : first + len(episode)]
        start_s = stated_s(episode.entry, "from")
        if start_s is None and len(sharers) > 1:
            cause = "holds several episodes, and the index does not say where this one starts."
            raise TfpError(describe_damage(path, cause))
        bounds_s = np.array([start_s or 0.0, stated_s(episode.entry, "to") or math.inf])
        first, stop = np.searchsorted(times_s, bounds_s - 0.25 / self.fps)
        return times_s[first:stop]

    def _paired_frames_s(self, episode: SourceEpisode, key: str, path: Path) -> NDArray[np.float64]:
        """For each row, the time of its frame in the video."""
        frames_s = self._own_frames_s(episode, key, path)
        # With a frame for each row, the video's own clock says nothing: the table's is measured.
        if len(frames_s) == len(episode):
            return frames_s
        numbers = episode.frame_numbers
        if numbers[0] >= 0 and len(frames_s) == numbers[-1] + 1:
            return frames_s[numbers]
        if len(frames_s) == len(episode) - 1 > 1:
            self._remark(episode.entry, f"{key} is one frame short, so the last row is left out.")
            return frames_s
        mismatch = f"has {len(frames_s)} frames for the episode's {len(episode)} rows"
        if not len(frames_s):
            raise TfpError(describe_damage(path, f"{mismatch}."))
        elapsed_s = frames_s - frames_s[0]
        wanted_s = episode.times_s
        if wanted_s[0] > elapsed_s[-1]:  # a clock that did not start with the episode
            wanted_s = wanted_s - wanted_s[0]
        nearest = np.searchsorted((elapsed_s[:-1] + elapsed_s[1:]) / 2, wanted_s)
        if (far := np.abs(elapsed_s[nearest] - wanted_s) > 0.99 / self.fps).any():
            cause = f"{mismatch}, and none at {wanted_s[far][0]:.3f} s."
            raise TfpError(describe_damage(path, cause))
        if elapsed_s[-1] - wanted_s[-1] > _SPARE_VIDEO_S:
            self._remark(
                episode.entry, f"{key} outlasts the table. Check that they belong together."
            )
        return frames_s[nearest]

    def pictures(
        self, episode: SourceEpisode, key: str, depth: bool = False
    ) -> Iterator[bytes | NDArray[Any]]:
        """For each row, the bytes of a picture file, or the pixels of a video's frame.

        The last row may have none.
        """
        if self.is_video(key):
            path = self.layout.video(episode.entry, key)
            with reading(path):
                yield from read_frames(path, self._paired_frames_s(episode, key, path), depth)
            return
        with reading(episode.path):
            if key not in episode.table.column_names:
                raise KeyError(key)
            for cell in episode.table[key]:
                picture = cell.as_py()
                if isinstance(picture, dict):
                    picture = picture.get("bytes") or picture["path"]
                is_file = isinstance(picture, bytes)
                yield picture if is_file else self.layout.inside(picture).read_bytes()
