"""Small LeRobot data sets with known content, for a test to bend before or after it writes one."""

import json
from dataclasses import dataclass, field

import av
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tfp_core.config import load_config
from tfp_training.cli import main
from tfp_training.data.loading import load_episode
from tfp_training.lerobot.video import write_video

FPS, ROWS, EPISODES = 10, 30, (0, 1, 2)
JOINTS = ["pan", "lift", "grip"]
TOP = "observation.images.top"
TASKS = ["Push it.", "valid", "Lift it."]
SPELLINGS = {
    2: (
        "data/chunk-{episode_chunk:03d}/episode_{episode_index:06d}.parquet",
        "videos/chunk-{episode_chunk:03d}/{video_key}/episode_{episode_index:06d}.mp4",
    ),
    3: (
        "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet",
        "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4",
    ),
}


def states(episode, ahead=0):
    """(ROWS, 3). The commands are the states of one row `ahead`."""
    t = (np.arange(ROWS)[:, None] + ahead) / FPS
    return np.sin(t * [1.0, 1.7, 0.6] + [0, 2, 4] + episode / 5).astype(np.float32)


def shades(episode):
    """(ROWS, 3): each frame is one colour, whose red tells its row and green its episode."""
    return np.array([(20 + 7 * row, 40 + 60 * episode, 128) for row in range(ROWS)], np.uint8)


def frames(episode):
    return [np.full((24, 32, 3), shade) for shade in shades(episode)]


def vector(names):
    return {"dtype": "float32", "shape": [len(names)], "names": names}


def write_depth_video(path, codes):
    """Twelve bits a pixel, without loss."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        options = {"x265-params": "lossless=1:log-level=none:pools=none", "preset": "ultrafast"}
        stream = container.add_stream("libx265", FPS, options)
        stream.pix_fmt, (stream.height, stream.width) = "gray12le", codes[0].shape
        for index, picture in enumerate(codes):
            frame = av.VideoFrame.from_ndarray(picture, format="gray12le")
            frame.pts = index
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def _table(episode):
    return {
        "observation.state": states(episode).tolist(),
        "action": states(episode, ahead=1).tolist(),
        "timestamp": np.float32(np.arange(ROWS) / FPS),
        "frame_index": np.arange(ROWS),
        "episode_index": [episode] * ROWS,
        "index": np.arange(ROWS) + episode * ROWS,
        "task_index": [2 * (episode % 2)] * ROWS,
    }


@dataclass
class DataSet:
    """`files` and `meta` are the versions whose layout and index it has, whatever `info` says."""

    files: int = 2
    meta: int = 2
    tables: list = field(default_factory=lambda: [_table(e) for e in EPISODES])
    videos: dict = field(default_factory=lambda: {TOP: [frames(e) for e in EPISODES]})

    def __post_init__(self):
        self.features = {
            "observation.state": vector(JOINTS),
            "action": vector(JOINTS),
            TOP: {"dtype": "video", "shape": [24, 32, 3]},
        }
        self.info = {"codebase_version": "v2.1" if self.files == 2 else "v3.0", "fps": FPS}
        self.info["data_path"], self.info["video_path"] = SPELLINGS[self.files]
        self.index = [
            {"episode_index": e, "tasks": [TASKS[2 * (e % 2)]], "length": ROWS} for e in EPISODES
        ]
        for e, row in enumerate(self.index if self.files == 3 else ()):
            for part in ("data", f"videos/{TOP}"):
                row[f"{part}/chunk_index"] = row[f"{part}/file_index"] = 0
            row[f"videos/{TOP}/from_timestamp"] = e * ROWS / FPS
            row[f"videos/{TOP}/to_timestamp"] = (e + 1) * ROWS / FPS

    def set_column(self, key, feature, values):
        """`values` is a function of the episode."""
        if feature:
            self.features[key] = feature
        for episode, table in enumerate(self.tables):
            table[key] = values(episode)

    def drop(self, *keys):
        for key in keys:
            for part in (self.features, *self.tables):
                part.pop(key, None)

    def _write_meta(self, meta):
        tasks = [{"task_index": number, "task": task} for number, task in enumerate(TASKS)]
        for name, rows in (("tasks", tasks), ("episodes", self.index)):
            if self.meta == 2:
                (meta / f"{name}.jsonl").write_text("".join(f"{json.dumps(r)}\n" for r in rows))
            else:
                path = meta / f"{name}{'/chunk-000/file-000' * (name == 'episodes')}.parquet"
                path.parent.mkdir(parents=True, exist_ok=True)
                pq.write_table(pa.Table.from_pylist(rows), path)
        (meta / "info.json").write_text(json.dumps({**self.info, "features": self.features}))

    def write(self, root):
        (root / "meta").mkdir(parents=True)
        self._write_meta(root / "meta")
        data_path, video_path = SPELLINGS[self.files]
        for group in [[e] for e in EPISODES] if self.files == 2 else [EPISODES]:
            at = {"episode_index": group[0], "episode_chunk": 0, "chunk_index": 0, "file_index": 0}
            path = root / data_path.format(**at)
            path.parent.mkdir(parents=True, exist_ok=True)
            pq.write_table(pa.concat_tables(pa.table(self.tables[e]) for e in group), path)
            for key, episodes in self.videos.items():
                pictures = [picture for e in group for picture in episodes[e]]
                path = root / video_path.format(video_key=key, **at)
                if pictures[0].ndim == 2:
                    write_depth_video(path, pictures)
                else:
                    write_video(path, pictures, FPS)
        return root


class Import:
    """Runs `tfp import`, and reads the takes back by the config that it wrote."""

    def __init__(self, dataset, out, capsys, *flags, status=0):
        self.out = out
        code = main(["import", str(dataset), "--out", str(out), *flags])
        self.printed = "".join(capsys.readouterr())
        assert code == status, self.printed
        if status == 0:
            self.config = load_config(next(out.glob("*.yaml")))
            takes = sorted(path for path in out.iterdir() if path.is_dir())
            self.paths = {int(path.name[-4:]) - 1: path for path in takes}

    def episode(self, number):
        return load_episode(self.paths[number], self.config)

    def assert_true(self, episodes=EPISODES, joints=JOINTS, rows=slice(None)):
        """These episodes are there, and no others, with every value at its own frame."""
        assert list(self.paths) == list(episodes) and list(self.config.robot.joints) == joints
        for number in episodes:
            episode = self.episode(number)
            assert episode.instruction == TASKS[2 * (number % 2)]
            np.testing.assert_array_equal(episode.states, states(number)[rows])
            labels = episode.actions_at(episode.stamps_ns)[0]
            np.testing.assert_array_equal(labels, states(number, ahead=1)[rows])
            seen = episode.images["top"][:, 0, 0].astype(int)
            np.testing.assert_allclose(seen, shades(number)[rows], atol=3.4)
