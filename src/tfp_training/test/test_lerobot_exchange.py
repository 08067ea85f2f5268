import json
import os
import subprocess

import numpy as np
import pytest

from sample_takes import (
    COMMANDS,
    CONFIG,
    STATES,
    STATIC,
    frames,
    joints,
    messages,
    ns,
    picture,
    ticks,
    write_take,
)
from tfp_core.bags import Bag
from tfp_core.config import load_config
from tfp_training.cli import main
from tfp_training.data.loading import load_dataset

pa = pytest.importorskip("pyarrow", reason="needs the lerobot extra")
pq = pytest.importorskip("pyarrow.parquet", reason="needs the lerobot extra")
video = pytest.importorskip("tfp_training.lerobot.video")

UNEVEN = [t + 0.013 * (i % 3) for i, t in enumerate(ticks(10, 2)) if not 0.5 < t < 0.9]


def tfp(*arguments):
    return main([str(argument) for argument in arguments])


@pytest.fixture
def takes(tmp_path):
    write_take(tmp_path / "takes/a", messages(2), origin="simulated")
    write_take(
        tmp_path / "takes/b", messages(2.1, static=frames(STATIC, UNEVEN)), instruction="Wait."
    )
    write_take(tmp_path / "takes/c", messages(1), outcome="failure")
    return tmp_path / "takes"


def write_v2(root, actions=2, times=None):
    """Two episodes of 12 frames, labelled 10 fps, laid out as LeRobot 0.3 does."""
    vector = {"dtype": "float32", "shape": [2], "names": {"motors": ["lift", "grip"]}}
    info = {
        "codebase_version": "v2.1",
        "fps": 10,
        "chunks_size": 1,
        "data_path": "data/chunk-{episode_chunk:03d}/episode_{episode_index:06d}.parquet",
        "video_path": "videos/chunk-{episode_chunk:03d}/{video_key}/episode_{episode_index}.mp4",
        "features": {
            "observation.state": vector,
            "action": {**vector, "shape": [actions], "names": None},
            "observation.images.top": {"dtype": "video"},
        },
    }
    (root / "meta").mkdir(parents=True)
    (root / "meta/info.json").write_text(json.dumps(info))
    episodes = [{"episode_index": i, "tasks": [f"Task {i}"], "length": 12} for i in (0, 1)]
    (root / "meta/episodes.jsonl").write_text("\n".join(map(json.dumps, episodes)))
    for i in (0, 1):
        place = {"episode_chunk": i, "episode_index": i, "video_key": "observation.images.top"}
        columns = {
            "observation.state": [[row, i] for row in range(12)],
            "action": [[row + 1.0] * actions for row in range(12)],
            "timestamp": np.float32(np.arange(12) / 10 if times is None else times),
            "frame_index": range(12),
        }
        path = root / info["data_path"].format(**place)
        path.parent.mkdir(parents=True)
        pq.write_table(pa.table(columns), path)
        pictures = [picture(row / 2) for row in range(12)]
        video.write_video(root / info["video_path"].format(**place), pictures, 10)
    return root


def imported(folder):
    return load_dataset(folder, load_config(next(folder.glob("*.yaml")))).episodes


@pytest.mark.parametrize("flags", [[], ["--lossless"], ["--fps", "40"]])
def test_a_round_trip_keeps_the_true_stamps(tmp_path, takes, capsys, flags):
    assert tfp("export", takes, "--out", tmp_path / "set", *flags) == 0
    notes = capsys.readouterr().err
    assert "marked as a failure" in notes
    assert ("counts time by frames" in notes) == ("--fps" not in flags)
    assert tfp("import", tmp_path / "set", "--out", tmp_path / "back") == 0
    assert "frame-index time" not in capsys.readouterr().err
    pairs = zip(
        load_dataset(takes, CONFIG).episodes,
        load_dataset(tmp_path / "back", CONFIG).episodes,
        strict=True,
    )
    for before, after in pairs:
        assert (after.origin, after.instruction) == (before.origin, before.instruction)
        np.testing.assert_array_equal(after.stamps_ns, before.stamps_ns)
        np.testing.assert_array_equal(after.states, before.states)
        error = 0 if "--lossless" in flags else 5
        np.testing.assert_allclose(after.images["static"], before.images["static"], atol=error)
        if "--fps" not in flags:
            actions = [episode.actions_at(before.stamps_ns)[0] for episode in (before, after)]
            np.testing.assert_array_equal(*actions)


def test_version_2_imports_and_says_that_its_time_is_counted(tmp_path, capsys):
    assert tfp("import", write_v2(tmp_path / "set"), "--out", tmp_path / "takes") == 0
    assert "2 of 2 episodes have only frame-index time" in capsys.readouterr().err
    episode = imported(tmp_path / "takes")[1]
    assert (episode.instruction, episode.duration_s) == ("Task 1", 1.1)
    assert (episode.states[3].tolist(), episode.actions[3].tolist()) == ([3, 1], [4, 4])
    np.testing.assert_allclose(episode.images["top"][:, 0, 0, 0], np.arange(12) * 15, atol=5)
    assert Bag(episode.path).take.time_source == "frame_index"


def test_a_mislabelled_rate_is_corrected_and_its_factor_reported(tmp_path, capsys):
    source = write_v2(tmp_path / "set", actions=3)
    assert tfp("import", source, "--out", tmp_path / "takes", "--fps", 20) == 0
    notes = capsys.readouterr().err
    assert "labelled 10 fps but runs at 20 Hz, a factor of 2:" in notes
    assert "learns from future states" in notes
    assert set(np.diff(imported(tmp_path / "takes")[0].stamps_ns)) == {50_000_000}


def test_measured_timestamps_are_kept(tmp_path, capsys):
    times = np.arange(12) / 10 + 0.02 * (np.arange(12) % 2)
    assert tfp("import", write_v2(tmp_path / "set", times=times), "--out", tmp_path / "takes") == 0
    assert "frame-index time" not in capsys.readouterr().err
    stamps = imported(tmp_path / "takes")[0].stamps_ns
    np.testing.assert_allclose((stamps - stamps[0]) / 1e9, times, atol=1e-6)


@pytest.mark.parametrize(
    ("pattern", "change", "cause"),
    [
        ("**/*.mp4", lambda data: data[:200], "is cut short"),
        ("**/*.mp4", None, "none of its videos is there"),
        ("**/*.parquet", lambda data: b"version https://git-lfs", "git lfs pull"),
        ("meta/info.json", None, "is not a LeRobot data set"),
        ("meta/info.json", lambda data: data.replace(b"v2.1", b"v1.6"), "is version v1.6"),
        ("meta/info.json", lambda data: data.replace(b'"data/', b'"../'), "outside the data set"),
    ],
)
def test_a_broken_data_set_is_named_and_leaves_nothing(tmp_path, capsys, pattern, change, cause):
    for file in list(write_v2(tmp_path / "set").glob(pattern)):
        if change:
            file.write_bytes(change(file.read_bytes()))
        else:
            file.unlink()
    assert tfp("import", tmp_path / "set", "--out", tmp_path / "takes") == 2
    assert cause in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["set"]


def test_terminal_escapes_in_a_takes_name_are_written_out(tmp_path, takes, capsys):
    (takes / "c").rename(takes / "c\x1b[2J")
    assert tfp("export", takes, "--out", tmp_path / "set\x1b[2J") == 0
    printed = "".join(capsys.readouterr())
    assert printed.count("\\x1b[2J") == 2 and "\x1b" not in printed


def test_rows_from_before_the_first_command_get_no_invented_action(tmp_path, capsys):
    def ramp(t):
        return [t, 0.0]

    states = joints(STATES, ticks(50, 2), move=ramp)
    commands = joints(COMMANDS, [t for t in ticks(50, 2) if t >= 1], move=lambda t: ramp(t + 0.05))
    take = write_take(tmp_path / "take", messages(2, states=states, commands=commands))
    assert tfp("export", take, "--out", tmp_path / "set") == 0
    assert "9 rows have no command" in capsys.readouterr().err
    actions = pq.read_table(tmp_path / "set/data/chunk-000/file-000.parquet")["action"].to_pylist()
    lift = np.array(actions)[:, 0]
    np.testing.assert_allclose(lift[:9], np.arange(1, 10) / 10, atol=1e-6)
    np.testing.assert_allclose(lift[10:20], np.arange(10, 20) / 10 + 0.05, atol=1e-6)


def test_an_output_folder_is_never_overwritten(takes, capsys):
    assert tfp("export", takes, "--out", takes) == 2
    assert "never overwritten" in capsys.readouterr().err


@pytest.mark.parametrize("flags", [[], ["--lossless"]])
def test_lerobot_itself_loads_an_export(tmp_path, takes, flags):
    python = os.environ.get("TFP_TEST_LEROBOT_PYTHON")
    if not python:
        pytest.skip("TFP_TEST_LEROBOT_PYTHON does not name a Python that has LeRobot")
    assert tfp("export", takes, "--out", tmp_path / "set", *flags) == 0
    script = """
import json, sys
from lerobot.datasets.lerobot_dataset import LeRobotDataset
rows = LeRobotDataset("local/set", root=sys.argv[1])
row = rows[21 + 5]
colour = (255 * row["observation.images.static"].mean((1, 2))).tolist()
print(json.dumps([len(rows), row["task"], int(row["stamp_ns"]), colour]))
"""
    environment = {**os.environ, "PYTHONPATH": "", "HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path)}
    output = subprocess.check_output([python, "-c", script, tmp_path / "set"], env=environment)
    *facts, colour = json.loads(output.splitlines()[-1])
    assert facts == [21 + len(UNEVEN), "Wait.", ns(UNEVEN[5])]
    assert colour == pytest.approx(picture(UNEVEN[5])[0, 0], abs=4)
