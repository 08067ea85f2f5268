"""Which episodes a data set has, and in which files.

The tables on disk are the truth. The index in meta/ is a hint, since people delete, merge and
renumber episodes without it, and other tools mix the spellings of versions 2.1 and 3.0.
"""

from __future__ import annotations

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

from tfp_core.errors import TfpError
from tfp_training.lerobot.files import reading

_USUAL_PATHS = {
    "data_path": (
        "data/chunk-{episode_chunk:03d}/episode_{episode_index:06d}.parquet",
        "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet",
    ),
    "video_path": (
        "videos/chunk-{episode_chunk:03d}/{video_key}/episode_{episode_index:06d}.mp4",
        "videos/{video_key}/chunk-{episode_chunk:03d}/episode_{episode_index:06d}.mp4",
        "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4",
    ),
}
_FIELD = re.compile(r"\{(\w+)(?::(0?\d?)d)?\}")


@dataclass
class Entry:
    """What is known of an episode before its rows are read."""

    index: int
    listed: dict[str, Any] = field(default_factory=dict)  # its row in the index, if it has one
    tables: list[Path] = field(default_factory=list)  # none if they are missing
    rows: int = 0
    shares_table: bool = False
    place: dict[str, int] = field(default_factory=dict)  # the numbers in its table's path


def list_numbers(numbers: Iterable[int]) -> str:
    """Episode numbers for a message, the first ten of them."""
    texts = [str(number) for number in numbers]
    return ", ".join(texts[:10]) + (f" and {len(texts) - 10} more" if len(texts) > 10 else "")


def _fill(template: str, values: dict[str, Any]) -> str:
    # Not str.format, which would let a downloaded file reach attributes and ask for any width.
    return _FIELD.sub(
        lambda found: format(values.get(found[1], found[0]), found[2] or ""), template
    )


def _numbers_in(relative: str, template: str) -> dict[str, int] | None:
    """The inverse of `_fill`, or None if the path is not spelt that way."""
    parts = _FIELD.split(template)
    found = re.fullmatch(r"(\d+)".join(map(re.escape, parts[::3])), relative)
    return dict(zip(parts[1::3], map(int, found.groups()), strict=True)) if found else None


def _read_rows(path: Path) -> list[dict[str, Any]]:
    if path.suffix == ".jsonl":
        return [json.loads(line) for line in path.read_bytes().splitlines() if line.strip()]
    file = pq.ParquetFile(path)
    return file.read([k for k in file.schema_arrow.names if not k.startswith("stats/")]).to_pylist()


class Layout:
    def __init__(self, root: Path, info: dict[str, Any], is_v3: bool) -> None:
        self.root = root
        self.notes: list[str] = []
        self._is_v3 = is_v3
        self._chunk_size = int(info.get("chunks_size") or 1000)
        self._templates = {
            key: list(dict.fromkeys(filter(None, (info.get(key), *usual))))
            for key, usual in _USUAL_PATHS.items()
        }
        videos = self._templates["video_path"]  # by hand, the folder is often made as video/
        videos += [path.replace("s/", "/", 1) for path in videos if path.startswith("videos/")]
        for templates in self._templates.values():
            self.inside(templates[0])
        self._videos: dict[str, dict[Path, list[Entry]]] = {}
        self.tasks = {
            int(row["task_index"]): str(row.get("task", row.get("__index_level_0__")) or "")
            for row in self._read_meta("tasks", "task_index")
        }
        self.entries = self._find_episodes()

    def inside(self, relative: str) -> Path:
        if Path(relative).is_absolute() or ".." in Path(relative).parts:
            raise TfpError(f"{self.root}: refers to '{relative}', which is outside the data set.")
        return self.root / relative

    def _read_meta(self, name: str, key: str) -> list[dict[str, Any]]:
        """The rows of meta/NAME, in its own version's spelling or else in the other's."""
        meta = self.root / "meta"
        lines = list(meta.glob(f"{name}.jsonl"))
        tables = [*meta.glob(f"{name}.parquet"), *sorted(meta.glob(f"{name}/**/*.parquet"))]
        rows = []
        for path in (tables or lines) if self._is_v3 else (lines or tables):
            try:
                with reading(path):
                    rows += [{**row, key: int(row[key])} for row in _read_rows(path)]
            except TfpError as error:
                self.notes.append(f"{error} The import goes on without it.")
        return rows

    def _tables(self) -> list[tuple[int, Path, dict[str, int]]]:
        """Every table, with the rank of its path's spelling and the numbers in that path."""
        templates = self._templates["data_path"]
        paths = {
            *self.root.glob(_FIELD.sub("*", templates[0])),
            *self.root.glob("data/*/*.parquet"),
        }
        found = []
        for path in paths:
            if not path.name.startswith("."):  # macOS leaves a ._NAME beside each file
                relative = path.relative_to(self.root).as_posix()
                places = [*(_numbers_in(relative, template) for template in templates), {}]
                found.append(next((i, path, p) for i, p in enumerate(places) if p is not None))
        return sorted(found, key=lambda table: table[:2])

    def _rows_by_episode(
        self, path: Path, place: dict[str, int], listed: list[int]
    ) -> Counter[int]:
        with reading(path):
            file = pq.ParquetFile(path)
            counts = Counter[int]()
            if "episode_index" in file.schema_arrow.names:
                column = file.read(["episode_index"])[0].to_pylist()
                counts.update(int(cell[0] if isinstance(cell, list) else cell) for cell in column)
            if len(counts) < 2 and "episode_index" in place:
                # Files are renamed when episodes are deleted; the column is often left as it was.
                return Counter({place["episode_index"]: file.metadata.num_rows})
            if not counts and len(listed) != 1:
                raise KeyError("episode_index")
            return counts or Counter({listed[0]: file.metadata.num_rows})

    def _find_episodes(self) -> list[Entry]:
        index = self._read_meta("episodes", "episode_index")
        entries = {row["episode_index"]: Entry(row["episode_index"], row) for row in index}
        listed_in = defaultdict(list)
        for entry in entries.values():
            listed_in[self.expected_table(entry)].append(entry.index)
        ranks: dict[int, int] = {}
        for rank, path, place in self._tables():
            try:
                counts = self._rows_by_episode(path, place, listed_in[path])
            except TfpError as error:
                # Each of its episodes is then skipped for this cause.
                known = [place["episode_index"]] if "episode_index" in place else listed_in[path]
                counts = Counter(dict.fromkeys(known, 0))
                if not known:
                    self.notes.append(f"{error} Its episodes are left out.")
            for number, rows in counts.items():
                if ranks.setdefault(number, rank) == rank:  # not a leftover of a conversion
                    entry = entries.setdefault(number, Entry(number))
                    entry.tables.append(path)
                    entry.rows += rows
                    entry.shares_table |= len(counts) > 1
                    entry.place = place
        ordered = [entries[number] for number in sorted(entries)]
        if not ordered:
            raise TfpError(
                " ".join([f"{self.root}: has no episodes, in data/ or in meta/.", *self.notes])
            )
        if index and (unlisted := [entry.index for entry in ordered if not entry.listed]):
            self.notes.append(
                f"The index in meta/ does not list episode {list_numbers(unlisted)}, which data/ "
                "holds. Delete the take of any that was dropped on purpose."
            )
        return ordered

    def _path(self, template: str, entry: Entry, video_key: str = "") -> Path:
        chunk = entry.index // self._chunk_size
        numbers = {
            "chunk_index": chunk,
            "file_index": entry.index % self._chunk_size,
            **entry.place,
        }
        prefix = f"videos/{video_key}" if video_key else "data"
        with reading(self.root / "meta/info.json"):
            for name in ("chunk_index", "file_index"):
                if (stated := entry.listed.get(f"{prefix}/{name}")) is not None:
                    numbers[name] = int(stated)
            numbers = {"episode_chunk": chunk, **numbers, "episode_index": entry.index}
            return self.inside(_fill(template, {**numbers, "video_key": video_key}))

    def expected_table(self, entry: Entry) -> Path:
        return self._path(self._templates["data_path"][0], entry)

    def video(self, entry: Entry, key: str) -> Path:
        """The episode's video, under whichever spelling exists."""
        paths = [self._path(template, entry, key) for template in self._templates["video_path"]]
        return next((path for path in paths if path.is_file()), paths[0])

    def videos(self, key: str) -> dict[Path, list[Entry]]:
        """A camera's files, each with the episodes that it holds."""
        if key not in self._videos:
            self._videos[key] = defaultdict(list)
            for entry in self.entries:
                self._videos[key][self.video(entry, key)].append(entry)
        return self._videos[key]
