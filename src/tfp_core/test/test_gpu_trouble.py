"""What is said where a GPU is present and torch cannot use it."""

import warnings

import pytest
import torch

from tfp_core.gpus import gpu_trouble, gpu_works

CARD = {"sys/bus/pci/devices/0/vendor": "0x10de\n", "sys/bus/pci/devices/0/class": "0x030200\n"}
BRIDGE = {**CARD, "sys/bus/pci/devices/0/class": "0x068000\n"}


def driver(version, kind="x86_64 Kernel Module"):
    line = f"NVRM version: NVIDIA UNIX {kind}  {version}  Tue Mar  5 22:23:56 UTC 2024\n"
    return {**CARD, "dev/nvidia0": "", "proc/driver/nvidia/version": line}


@pytest.fixture
def trouble(tmp_path, monkeypatch):
    def unavailable():
        warnings.warn("CUDA initialization: CUDA unknown error.\nMore.", stacklevel=1)
        return False

    def on(files, cuda="13.0"):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        monkeypatch.setattr(torch.version, "cuda", cuda)
        return gpu_trouble(tmp_path)

    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(torch.cuda, "is_available", unavailable)
    return on


@pytest.mark.parametrize(
    ("files", "cuda", "said"),
    [
        (driver("550.54.15"), "13.0", "needs driver 580 or later, and the driver is 550.54.15"),
        (driver("570.86", "Open Kernel Module for x86_64"), "13.0", "the driver is 570.86"),
        (driver("550.54.15"), "12.6", "CUDA unknown error. Check `nvidia-smi`"),
        (driver("580.65.06"), None, "a build without CUDA"),
        ({"usr/lib/wsl/lib/libcuda.so.1": ""}, None, "a build without CUDA"),
        (CARD, "13.0", "no driver offers it here"),
    ],
)
def test_the_cause_is_named(trouble, files, cuda, said):
    assert said in trouble(files, cuda)


def test_nothing_is_said_without_a_card_or_if_it_is_hidden_on_purpose(trouble, monkeypatch):
    assert trouble({}) is None and trouble(BRIDGE) is None
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert trouble(driver("550.54.15")) is None


def test_a_card_that_the_build_has_no_kernels_for_does_not_work(trouble, monkeypatch):
    def fail(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch, "ones", fail)
    assert "no kernel image" in trouble(driver("580.65.06")) and not gpu_works()
