"""Reading a LeRobot data set of version 2.0, 2.1 or 3.0, one episode at a time."""

from __future__ import annotations

import contextlib
import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from tfp_core.errors import TfpError, suggest
from tfp_training.lerobot.video import read_frames

VERSIONS = ("v2.0", "v2.1", "v3.0")
STAMP_COLUMN = "stamp_ns"  # not under "observation.", which LeRobot would feed to its policies
TAKES_FILE = "meta/tfp_takes.json"


@contextlib.contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        raise TfpError(f"{path}: is missing. Download the whole data set.") from error
    except (
        pa.ArrowException,
        OSError,
        LookupError,
        ValueError,
        TypeError,
        AttributeError,
    ) as error:
        raise TfpError(
            f"{path}: is not as LeRobot writes it ({type(error).__name__}: {error}). "
            "Download it again; a Git clone needs `git lfs pull`."
        ) from error


@dataclass(frozen=True)
class SourceEpisode:
    index: int
    instruction: str
    path: Path
    table: Any  # its rows, in order
    about: dict[str, Any]

    def __len__(self) -> int:
        return len(self.table)

    def column(self, key: str, dtype: Any = np.float64) -> NDArray[Any]:
        """(frames, values)"""
        with _reading(self.path):
            return np.array(self.table[key].to_pylist(), dtype).reshape(len(self), -1)


class Source:
    def __init__(self, root: Path) -> None:
        self.root = root
        path = root / "meta/info.json"
        if not path.is_file():
            raise TfpError(
                f"{root}: is not a LeRobot data set: it has no meta/info.json. Give its local "
                "folder; `hf download --repo-type dataset ID --local-dir DIR` fetches one."
            )
        with _reading(path):
            self._info = json.loads(path.read_bytes())
            self.version = self._info["codebase_version"]
            if self.version not in VERSIONS:
                raise TfpError(
                    f"{path}: is version {self.version}. Read are {', '.join(VERSIONS)}."
                )
            self.fps = float(self._info["fps"])
            if not 0 < self.fps < math.inf:
                raise ValueError(f"fps is {self.fps}")
            self.features: dict[str, Any] = self._info["features"]
            self.cameras = [k for k, f in self.features.items() if f["dtype"] in ("image", "video")]
        self._episodes = self._read_episode_list()
        self._open: tuple[Path, Any] | None = None

    def __len__(self) -> int:
        return len(self._episodes)

    def _read_episode_list(self) -> list[dict[str, Any]]:
        old = self.version != "v3.0"
        path = self.root / ("meta/episodes.jsonl" if old else "meta/episodes")
        with _reading(path):
            if old:
                rows = [json.loads(line) for line in path.read_bytes().splitlines() if line.strip()]
            else:
                rows = []
                for file in path.glob("*/*.parquet"):
                    keys = [
                        key for key in pq.read_schema(file).names if not key.startswith("stats/")
                    ]
                    rows += pq.ParquetFile(file).read(keys).to_pylist()
            if not rows:
                raise TfpError(f"{path}: lists no episodes. Download the whole data set.")
            return sorted(rows, key=lambda row: int(row["episode_index"]))

    def pick(self, chosen: str | None, usual: tuple[str, ...]) -> str | None:
        """The feature that the user chose, or else the first of the usual names that is there."""
        if chosen is not None and chosen not in self.features:
            raise TfpError(
                f"{self.root}: has no feature '{chosen}'. {suggest(chosen, self.features)}"
            )
        return chosen or next((key for key in usual if key in self.features), None)

    def names(self, key: str, count: int) -> list[str] | None:
        """A vector feature's names, if it has a distinct one for each of its `count` values."""
        names = self.features[key].get("names")
        if isinstance(names, dict):  # {"motors": [...]}
            names = (
                [n for group in names.values() for n in group]
                if all(isinstance(g, list) for g in names.values())
                else list(names)
            )
        if isinstance(names, list) and len(set(map(str, names))) == len(names) == count:
            return [str(name) for name in names]
        return None

    def _inside(self, relative: str) -> Path:
        if Path(relative).is_absolute() or ".." in Path(relative).parts:
            raise TfpError(f"{self.root}: refers to '{relative}', which is outside the data set.")
        return self.root / relative

    def _locate(self, template: str, about: dict[str, Any], video_key: str = "") -> Path:
        with _reading(self.root / "meta/info.json"):
            index = about["episode_index"]
            if self.version == "v3.0":
                prefix = f"videos/{video_key}" if video_key else "data"
                place = {key: about[f"{prefix}/{key}"] for key in ("chunk_index", "file_index")}
            else:
                place = {
                    "episode_chunk": index // self._info["chunks_size"],
                    "episode_index": index,
                }
            return self._inside(self._info[template].format(video_key=video_key, **place))

    def episodes(self) -> Iterator[SourceEpisode]:
        for about in self._episodes:
            path, index = self._locate("data_path", about), about["episode_index"]
            with _reading(path):
                if self._open is None or self._open[0] != path:
                    self._open = path, pq.ParquetFile(path).read()
                table = self._open[1]
                if self.version == "v3.0":
                    table = table.filter(table["episode_index"].to_numpy() == index)
                if len(table) != about["length"] or not len(table):
                    raise ValueError(f"episode {index} has {len(table)} of {about['length']} rows")
                instruction = " ".join(about.get("tasks") or ())
                episode = SourceEpisode(
                    index, instruction, path, table.sort_by("frame_index"), about
                )
            yield episode

    def pictures(self, episode: SourceEpisode, key: str) -> Iterator[bytes | NDArray[np.uint8]]:
        """For each frame, the bytes of a picture file, or the RGB pixels of a video's frame."""
        if self.features[key]["dtype"] == "video":
            path = self._locate("video_path", episode.about, key)
            with _reading(path):
                start_s = episode.about.get(f"videos/{key}/from_timestamp", 0.0)
                yield from read_frames(path, start_s + episode.column("timestamp")[:, 0], self.fps)
            return
        with _reading(episode.path):
            for cell in episode.table[key]:
                picture = cell.as_py()
                yield picture["bytes"] or self._inside(picture["path"]).read_bytes()
