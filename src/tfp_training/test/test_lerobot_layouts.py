"""`tfp import` on data sets that are partial, stale, or not laid out as LeRobot would."""

import shutil
from functools import partial

import numpy as np
import pytest

pytest.importorskip("pyarrow", reason="needs the lerobot extra")

from sample_datasets import EPISODES, FPS, ROWS, SPELLINGS, TOP, DataSet, Import, frames


@pytest.fixture
def root(tmp_path):
    return tmp_path / "set"


@pytest.fixture
def run(root, tmp_path, capsys):
    return partial(Import, root, tmp_path / "takes", capsys)


@pytest.mark.parametrize("files", [2, 3])
@pytest.mark.parametrize("meta", [2, 3])
def test_either_layout_imports_quietly_with_either_index(root, run, files, meta):
    DataSet(files, meta).write(root)
    done = run()
    done.assert_true()
    assert "Warning" not in done.printed
    assert "extends: real_takes" in (done.out / "set.yaml").read_text()


@pytest.mark.parametrize("files", [2, 3])
def test_paths_and_version_in_the_other_versions_spelling_are_seen_through(root, run, files):
    data, other = DataSet(files, files), 5 - files
    data.info["data_path"], data.info["video_path"] = SPELLINGS[other]
    data.info["codebase_version"] = f"v{other}.0"
    data.write(root)
    run().assert_true()


def test_a_file_for_each_episode_may_have_the_field_names_of_version_3(root, run):
    data = DataSet()
    for key in ("data_path", "video_path"):
        data.info[key] = data.info[key].replace("episode_chunk", "chunk_index")
        data.info[key] = data.info[key].replace("episode_index", "file_index")
    data.write(root)
    run().assert_true()


@pytest.mark.parametrize("pattern", ["episode_000001.*", "episode_000001.mp4", "*1.parquet"])
def test_an_episode_with_missing_files_is_skipped_and_listed(root, run, pattern):
    missing = list(DataSet().write(root).rglob(pattern))
    for path in missing:
        path.unlink()
    done = run()
    done.assert_true((0, 2))
    for text in (done.printed, (done.out / "skipped.txt").read_text()):
        assert "Skipped episode 1" in text and all(str(path) in text for path in missing)
    assert "skipping 1" in done.printed


@pytest.mark.parametrize("suffix", ["mp4", "parquet"])
@pytest.mark.parametrize(
    ("change", "advice"),
    [
        (lambda data: data[: len(data) // 2], "Download it again"),
        (lambda data: b"", "Download it again"),
        (lambda data: b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    ],
)
def test_a_file_that_did_not_arrive_whole_costs_one_episode(root, run, suffix, change, advice):
    path = next(DataSet().write(root).rglob(f"episode_000000.{suffix}"))
    path.write_bytes(change(path.read_bytes()))
    done = run()
    done.assert_true((1, 2))
    assert advice in done.printed


def short_video(data):
    data.videos[TOP][1] = frames(1)[:20]


def no_actions(data):
    del data.tables[1]["action"]


def narrow_state(data):
    data.tables[1]["observation.state"] = [[0.0, 0.0]] * ROWS


def no_positions(data):
    data.tables[1]["observation.state"] = [[np.nan] * 3] * ROWS


def time_goes_back(data):
    data.tables[1]["timestamp"][20] = 0.5


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (short_video, "has 20 frames for the episode's 30 rows"),
        (no_actions, "it lacks 'action'"),
        (narrow_state, "has 2 values in 'observation.state'"),
        (no_positions, "no row has a finite position"),
        (time_goes_back, "Pass --fps"),
    ],
)
def test_a_fault_that_was_published_is_not_blamed_on_the_download(root, run, spoil, cause):
    spoil(data := DataSet())
    data.write(root)
    done = run()
    done.assert_true((0, 2))
    assert cause in done.printed and "download" not in done.printed.lower().replace(str(root), "")


@pytest.mark.parametrize("files", [2, 3])
def test_videos_may_be_in_a_folder_called_video(root, run, files):
    DataSet(files, files).write(root)
    (root / "videos").rename(root / "video")
    run().assert_true()


def test_episodes_that_lack_one_camera_can_be_kept_without_it(root, run, tmp_path, capsys):
    data, wrist = DataSet(), "observation.images.wrist"
    data.features[wrist], data.videos[wrist] = data.features[TOP], data.videos[TOP]
    data.write(root)
    next(root.rglob(f"{wrist}/episode_000001.mp4")).unlink()
    done = run()
    done.assert_true([0, 2])
    assert "choose the others with --camera" in done.printed
    Import(root, tmp_path / "all", capsys, "--camera", "top").assert_true()


def test_a_camera_that_was_never_downloaded_is_left_out(root, run):
    data = DataSet()
    data.features["observation.images.wrist"] = data.features[TOP]
    data.write(root)
    done = run()
    done.assert_true()
    assert "observation.images.wrist is left out" in done.printed


@pytest.mark.parametrize("files", [2, 3])
@pytest.mark.parametrize("unlisted", [1, 2])
def test_an_episode_that_the_index_does_not_list_is_imported(root, run, files, unlisted):
    data = DataSet(files, files)
    del data.index[unlisted]
    data.write(root)
    done = run()
    done.assert_true()
    assert f"does not list episode {unlisted}" in done.printed


@pytest.mark.parametrize("files", [2, 3])
def test_the_tables_overrule_a_stale_index(root, run, files):
    data = DataSet(files, files)
    data.info["total_episodes"] = 50
    for row in data.index:
        row["length"] += 7
        if files == 3:
            row["data/file_index"] = 4
            row[f"videos/{TOP}/from_timestamp"] += 9.0
    data.write(root)
    done = run()
    done.assert_true()
    assert "another length than the table" in done.printed


def test_renamed_files_keep_their_old_episode_column(root, run):
    data = DataSet()
    data.set_column("episode_index", None, lambda e: [e + 5] * ROWS)
    data.write(root)
    run().assert_true()


@pytest.mark.parametrize("files", [2, 3])
def test_a_data_set_without_an_index_imports(root, run, files):
    DataSet(files, meta=3).write(root)
    shutil.rmtree(root / "meta/episodes")
    run().assert_true()


def test_rows_removed_from_a_shared_table_leave_the_other_episodes_their_frames(root, run):
    data = DataSet(3, 3)
    data.tables[0]["episode_index"] = [0] * (ROWS - 10) + [7] * 10
    data.index.append({**data.index[0], "episode_index": 7, f"videos/{TOP}/file_index": 1})
    data.write(root)
    done = run()
    assert len(done.episode(0)) == ROWS - 10
    del done.paths[0]
    done.assert_true((1, 2))


@pytest.mark.parametrize(
    "absent", [["frame_index"], ["frame_index", "index"], ["timestamp", "episode_index"]]
)
def test_rows_are_ordered_by_whichever_counter_there_is(root, run, absent):
    data = DataSet()
    data.drop(*absent)
    data.tables = [{key: values[::-1] for key, values in t.items()} for t in data.tables]
    data.write(root)
    done = run()
    done.assert_true()
    assert set(np.diff(done.episode(0).stamps_ns)) == {10**9 // FPS}


@pytest.mark.parametrize("files", [2, 3])
@pytest.mark.parametrize(("start", "unit"), [(0, 1), (1_700_000_000, 1), (0, 1000)])
def test_measured_times_pair_with_a_video_of_one_frame_a_row(root, run, files, start, unit):
    times_s = np.arange(ROWS) * 0.13 + 0.3 * (np.arange(ROWS) > 11)  # slow, with one stall
    data = DataSet(files, files)
    data.set_column("timestamp", None, lambda _: (start + times_s) * unit)
    data.write(root)
    done = run()
    done.assert_true()
    for number in EPISODES:
        stamps_ns = done.episode(number).stamps_ns
        np.testing.assert_allclose((stamps_ns - stamps_ns[0]) / 1e9, times_s, atol=1e-6)


def test_rows_that_were_filtered_out_keep_their_gap(root, run):
    data, kept = DataSet(), [*range(10), *range(12, ROWS)]
    data.tables = [{k: [v[row] for row in kept] for k, v in t.items()} for t in data.tables]
    data.write(root)
    done = run()
    done.assert_true(rows=kept)
    assert np.diff(done.episode(0).stamps_ns)[9] == 300_000_000


def test_a_video_that_lacks_its_last_frame_costs_one_row(root, run):
    data = DataSet()
    data.videos[TOP] = [frames(e)[:-1] for e in EPISODES]
    data.write(root)
    done = run()
    done.assert_true(rows=slice(-1))
    assert "one frame short" in done.printed
