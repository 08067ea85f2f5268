import errno
import os
import shutil

import numpy as np
import pytest
from safetensors import safe_open

from tfp_core.checkpoint import load_checkpoint
from tfp_core.errors import TfpError
from tfp_core.runner import Runner
from tiny_policies import observations, random_checkpoint


def zero_second_half(content):
    return content[: len(content) // 2].ljust(len(content), b"\0")


def actions(checkpoint):
    return Runner(checkpoint).query(next(observations([0]))).chunk.positions


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TFP_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache" / "onnx"


@pytest.mark.parametrize("runtime", ["onnx", "torch"])
def test_zeroed_weights_do_not_run(tmp_path, runtime):
    path = random_checkpoint(tmp_path).path / "weights.safetensors"
    path.write_bytes(zero_second_half(path.read_bytes()))
    with pytest.raises(TfpError, match=r"weights\.safetensors: is damaged"):
        Runner(load_checkpoint(tmp_path), runtime=runtime)


@pytest.mark.parametrize("name", ["tea_steeping", "pusht"])
def test_shipped_weights_carry_a_checksum_and_their_step(tmp_path, name):
    copy = load_checkpoint(shutil.copytree(load_checkpoint(name).path, tmp_path / name))
    path = copy.path / "weights.safetensors"
    with safe_open(path, "np") as file:
        assert copy.info.step == int(file.metadata()["step"]) > 0
    path.write_bytes(zero_second_half(path.read_bytes()))
    with pytest.raises(TfpError, match="is damaged"):
        Runner(copy)


@pytest.mark.parametrize("damage", [lambda content: content[:1000], zero_second_half])
def test_a_damaged_onnx_cache_rebuilds_itself(tmp_path, cache, damage):
    checkpoint = random_checkpoint(tmp_path / "checkpoint")
    expected = actions(checkpoint)
    (graph,) = cache.iterdir()
    graph.write_bytes(damaged := damage(graph.read_bytes()))
    np.testing.assert_array_equal(actions(checkpoint), expected)
    assert [path.read_bytes() == damaged for path in cache.iterdir()] == [False]


def test_a_full_disk_under_the_onnx_cache_is_one_message(tmp_path, cache, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    checkpoint = random_checkpoint(tmp_path / "checkpoint")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(TfpError, match=r"\.onnx: cannot be written: No space left"):
        Runner(checkpoint)
    assert list(cache.iterdir()) == []


def test_equal_weights_give_equal_files(tmp_path):
    assert len({random_checkpoint(tmp_path / str(index)).identity for index in range(8)}) == 1
