"""Writing a LeRobot data set of version 3.0, with one data file and one video an episode."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from tfp_training.lerobot.statistics import colour_counts, picture_stats, vector_stats
from tfp_training.lerobot.video import CODEC, write_video

_FILES_A_CHUNK = 1000
_DATA_PATH = "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet"
_VIDEO_PATH = "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4"

Pictures = Iterable[NDArray[np.uint8]]


def _write_table(table: Any, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(table, path)


def _arrow(values: NDArray[Any]) -> Any:
    if values.ndim == 1 or values.shape[1] == 1:  # LeRobot stores a shape of (1,) as a scalar
        return pa.array(values.ravel())
    return pa.FixedSizeListArray.from_arrays(values.ravel(), values.shape[1])


def _png(rgb: NDArray[np.uint8]) -> dict[str, Any]:
    _, data = cv2.imencode(".png", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR))
    return {"bytes": data.tobytes(), "path": None}


def _task_table(tasks: Sequence[str]) -> Any:
    """LeRobot reads this with pandas, and expects the words as the frame's index."""
    columns = [
        {
            "name": name,
            "field_name": name,
            "pandas_type": kind,
            "numpy_type": dtype,
            "metadata": None,
        }
        for name, kind, dtype in (("task_index", "int64", "int64"), ("task", "unicode", "object"))
    ]
    about = {"index_columns": ["task"], "column_indexes": [], "columns": columns}
    table = pa.table({"task_index": range(len(tasks)), "task": tasks})
    return table.replace_schema_metadata({"pandas": json.dumps(about)})


class Sink:
    def __init__(self, root: Path, fps: int, joints: Sequence[str], video: bool) -> None:
        self.root, self.fps, self._joints, self._video = root, fps, list(joints), video
        self.frames = 0
        self._features: dict[str, dict[str, Any]] = {}
        self._episodes: list[dict[str, Any]] = []
        self._tasks: dict[str, int] = {}
        self._vectors: dict[str, list[NDArray[Any]]] = defaultdict(list)
        self._colours: dict[str, Any] = defaultdict(int)

    def _add_camera(
        self, key: str, pictures: Pictures, place: dict[str, int], columns: dict[str, Any]
    ) -> NDArray[np.int64]:
        counts, kind = np.zeros((3, 256), np.int64), "video" if self._video else "image"
        feature: dict[str, Any] = {"dtype": kind, "names": ["height", "width", "channels"]}

        def counted() -> Iterator[NDArray[np.uint8]]:
            for rgb in pictures:
                counts[:] += colour_counts(rgb)
                feature["shape"] = rgb.shape
                yield rgb

        if self._video:
            path = self.root / _VIDEO_PATH.format(video_key=key, **place)
            pixel_format = write_video(path, counted(), self.fps)
            video = dict(zip(("height", "width", "channels"), feature["shape"], strict=True))
            video.update(codec=CODEC, pix_fmt=pixel_format, is_depth_map=False, fps=self.fps)
            feature["info"] = {**{f"video.{k}": v for k, v in video.items()}, "has_audio": False}
        else:
            cell = pa.struct([("bytes", pa.binary()), ("path", pa.string())])
            columns[key] = pa.array(map(_png, counted()), cell)
        self._features[key] = feature
        self._colours[key] += counts
        return counts

    def add_episode(
        self, task: str, vectors: Mapping[str, NDArray[Any]], cameras: Mapping[str, Pictures]
    ) -> None:
        """Each of `vectors` is (frames,), or (frames, joints)."""
        number, length = len(self._episodes), len(next(iter(vectors.values())))
        place = dict(
            zip(("chunk_index", "file_index"), divmod(number, _FILES_A_CHUNK), strict=True)
        )
        rows = np.arange(length, dtype=np.int64)
        vectors = {
            **vectors,
            "timestamp": (rows / self.fps).astype(np.float32),
            "frame_index": rows,
            "episode_index": np.full_like(rows, number),
            "index": self.frames + rows,
            "task_index": np.full_like(rows, self._tasks.setdefault(task, len(self._tasks))),
        }
        about: dict[str, Any] = {
            "episode_index": number,
            "tasks": [task],
            "length": length,
            **{f"data/{name}": value for name, value in place.items()},
            "dataset_from_index": self.frames,
            "dataset_to_index": self.frames + length,
            "meta/episodes/chunk_index": 0,
            "meta/episodes/file_index": 0,
        }
        columns, stats = {}, {}
        for key, values in vectors.items():
            columns[key], stats[key] = _arrow(values), vector_stats(values)
            self._vectors[key].append(values)
            self._features[key] = {
                "dtype": values.dtype.name,
                "shape": values.shape[1:] or (1,),
                "names": self._joints if values.ndim == 2 else None,
            }
        for key, pictures in cameras.items():
            stats[key] = picture_stats(self._add_camera(key, pictures, place, columns), length)
            if self._video:
                where = {**place, "from_timestamp": 0.0, "to_timestamp": length / self.fps}
                about.update({f"videos/{key}/{name}": value for name, value in where.items()})
        about.update({f"stats/{key}/{n}": v for key, own in stats.items() for n, v in own.items()})
        _write_table(pa.table(columns), self.root / _DATA_PATH.format(**place))
        self._episodes.append(about)
        self.frames += length

    def finish(self) -> None:
        meta = self.root / "meta"
        _write_table(
            pa.Table.from_pylist(self._episodes), meta / "episodes/chunk-000/file-000.parquet"
        )
        _write_table(_task_table(list(self._tasks)), meta / "tasks.parquet")
        stats = {key: vector_stats(np.concatenate(parts)) for key, parts in self._vectors.items()}
        stats.update({key: picture_stats(c, self.frames) for key, c in self._colours.items()})
        info = {
            "codebase_version": "v3.0",
            "robot_type": None,
            "total_episodes": len(self._episodes),
            "total_frames": self.frames,
            "total_tasks": len(self._tasks),
            "chunks_size": _FILES_A_CHUNK,
            "data_files_size_in_mb": 100,
            "video_files_size_in_mb": 200,
            "fps": self.fps,
            "splits": {"train": f"0:{len(self._episodes)}"},
            "data_path": _DATA_PATH,
            "video_path": _VIDEO_PATH if self._video else None,
            "features": self._features,
        }
        for name, content in (("stats", stats), ("info", info)):
            (meta / f"{name}.json").write_text(json.dumps(content, indent=4), encoding="utf-8")
