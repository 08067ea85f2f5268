import errno
import gc
import os
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from sample_takes import CONFIG, SETTINGS, messages, write_take
from tfp_core.cache import cache_dir
from tfp_core.config import TaskConfig
from tfp_core.errors import TfpError
from tfp_training.data import cache
from tfp_training.data.loading import load_dataset, load_episode


@pytest.fixture
def take(tmp_path, monkeypatch):
    monkeypatch.setenv("TFP_CACHE_DIR", str(tmp_path / "cache"))
    return write_take(tmp_path / "takes/take", messages(1))


@pytest.fixture
def decodes(monkeypatch):
    calls, decode = [], cache.decode_bag
    monkeypatch.setattr(cache, "decode_bag", lambda *args: calls.append(args) or decode(*args))
    return calls


def entries():
    return list(cache_dir("episodes").iterdir())


def test_the_folder_is_the_variable_or_else_the_users_cache(tmp_path, monkeypatch):
    monkeypatch.delenv("TFP_CACHE_DIR")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert cache_dir("kind") == tmp_path / "tfp/kind"
    (tmp_path / "file").touch()
    monkeypatch.setenv("TFP_CACHE_DIR", str(tmp_path / "file"))
    with pytest.raises(TfpError, match="Set TFP_CACHE_DIR"):
        cache_dir("kind")


def test_a_bag_is_decoded_once_for_each_preprocessing(take, decodes):
    files = sorted(take.iterdir())
    first = load_episode(take, CONFIG)
    load_episode(take, TaskConfig.model_validate({**SETTINGS, "training": {"steps": 7}}))
    assert len(decodes) == 1
    cameras = [{**camera, "size": [24, 24]} for camera in SETTINGS["cameras"]]
    resized = load_episode(take, TaskConfig.model_validate({**SETTINGS, "cameras": cameras}))
    assert (resized.images["wrist"].shape, resized.fingerprint) == (
        (11, 24, 24, 3),
        first.fingerprint,
    )
    assert not first.states.flags.writeable
    assert sorted(take.iterdir()) == files


def test_a_changed_bag_replaces_its_entry_and_spares_who_holds_the_old_one(take):
    old = load_episode(take, CONFIG)
    shutil.rmtree(take)
    new = load_episode(write_take(take, messages(2)), CONFIG)
    assert (len(old), len(new), len(entries())) == (11, 21, 1)
    assert old.images["static"][10, 0, 0, 0] == 30
    assert old.fingerprint != new.fingerprint


def test_a_damaged_or_removed_entry_is_made_again(take):
    dataset = load_dataset(take, CONFIG)
    entries()[0].unlink()
    assert len(dataset.episodes[0]) == 11
    entry = entries()[0]
    content = entry.read_bytes()
    entry.unlink()
    entry.write_bytes(content[:-100])
    assert len(load_episode(take, CONFIG)) == 11


def test_racing_loaders_all_get_the_episode(take):
    with ThreadPoolExecutor(6) as pool:
        found = list(pool.map(lambda _: load_episode(take, CONFIG), range(6)))
    assert {int(episode.images["wrist"].sum()) for episode in found} == {(165 + 11 * 240) * 768}
    assert len(entries()) == 1


def test_held_episodes_keep_no_file_open_and_unmap_when_dropped(take):
    def mappings():
        return Path("/proc/self/maps").read_text().count(str(cache_dir("episodes")))

    load_episode(take, CONFIG)
    descriptors = len(list(Path("/proc/self/fd").iterdir()))
    held = [load_episode(take, CONFIG) for _ in range(300)]
    assert len(list(Path("/proc/self/fd").iterdir())) <= descriptors
    view = held[0].images["static"][10]
    del held
    gc.collect()
    assert (mappings(), view[0, 0, 0]) == (1, 30)


def test_a_data_set_travels_to_a_worker_as_paths(take):
    episodes = load_dataset(take, CONFIG).episodes
    size = episodes[0].images["static"].nbytes
    sent = pickle.dumps(episodes)
    assert len(sent) < size / 4
    assert [len(episode) for episode in pickle.loads(sent)] == [11]  # noqa: S301


def test_entries_long_unused_are_removed(take):
    old, recent = (cache_dir("episodes") / f"{name}.episode" for name in ("old", "recent"))
    for path in (old, recent):
        path.touch()
    os.utime(old, (0, 0))
    load_dataset(take, CONFIG)
    assert (old.exists(), recent.exists()) == (False, True)


def test_a_full_cache_disk_is_an_error_and_not_a_skipped_take(take, monkeypatch):
    def no_space(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", no_space)
    with pytest.raises(cache.CacheFailed, match="No space left on device"):
        load_dataset(take, CONFIG)
    assert entries() == []


@pytest.mark.parametrize("share", [0.0, 0.5, 0.9])
def test_an_entry_with_zeroed_bytes_is_made_again(take, decodes, share):
    def content():
        episode = load_episode(take, CONFIG)
        return [array.tobytes() for array in (episode.stamps_ns, *episode.images.values())]

    expected = content()
    with entries()[0].open("r+b") as file:
        file.seek(round(share * entries()[0].stat().st_size))
        file.write(bytes(64))
    assert (content(), content(), len(decodes)) == (expected, expected, 2)
