"""Why torch cannot use a GPU that the computer has."""

from __future__ import annotations

import os
import re
import warnings
from contextlib import suppress
from pathlib import Path

import torch

_NVIDIA = "0x10de"
_DISPLAY_CLASS = "0x03"
# The oldest Linux driver that each major release of CUDA runs on.
_FIRST_DRIVERS = {11: 450, 12: 525, 13: 580}
_OTHER_BUILDS = "https://pytorch.org/get-started/locally"


def _text(path: Path) -> str:
    with suppress(OSError):
        return path.read_text(errors="replace").strip()
    return ""


def _has_card(root: Path) -> bool:
    """Whether there is an NVIDIA GPU, with or without a driver."""
    on_the_bus = (
        _text(device / "vendor") == _NVIDIA and _text(device / "class").startswith(_DISPLAY_CLASS)
        for device in root.glob("sys/bus/pci/devices/*")
    )
    return any(on_the_bus) or _is_open(root)


def _is_open(root: Path) -> bool:
    """Whether a driver offers a GPU to this process: on a PC, a Jetson or under WSL."""
    patterns = ("dev/nvidia[0-9]*", "dev/nvhost-gpu", "usr/lib/wsl/lib/libcuda.so*")
    return any(any(root.glob(pattern)) for pattern in patterns)


def _failure() -> str | None:
    """What torch says when it is asked to compute on the GPU, or None if it does."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            if torch.cuda.is_available():
                # A build without kernels for this card still calls it available.
                index = int(os.environ.get("LOCAL_RANK", "0")) % torch.cuda.device_count()
                torch.ones(1, device=f"cuda:{index}").add(1).item()
                return None
        except RuntimeError as error:
            return str(error).strip().partition("\n")[0]
    return str(caught[0].message).partition("\n")[0] if caught else "no CUDA device was found"


def gpu_works() -> bool:
    return _failure() is None


def gpu_trouble(root: Path = Path("/")) -> str | None:
    """The cause and the remedy. None if a GPU works, there is none, or it is hidden on purpose."""
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    if hidden or (failure := _failure()) is None:
        return None
    if not _has_card(root):
        return None
    opening = f"This computer has an NVIDIA GPU, but torch {torch.__version__} cannot use it:"
    if torch.version.cuda is None:
        return f"{opening} it is a build without CUDA. Install one with it ({_OTHER_BUILDS})."
    found = re.search(r"\s((\d{3,})\.[\d.]+)\s", _text(root / "proc/driver/nvidia/version"))
    needed = _FIRST_DRIVERS.get(int(torch.version.cuda.partition(".")[0]), 0)
    if found and int(found[2]) < needed:
        return (
            f"{opening} it is built for CUDA {torch.version.cuda}, which needs driver {needed} or "
            f"later, and the driver is {found[1]}. Update the driver, or install a build for an "
            f"older CUDA ({_OTHER_BUILDS})."
        )
    if not _is_open(root):
        return (
            f"{opening} no driver offers it here. Install NVIDIA's driver and check `nvidia-smi`. "
            "In a container or a cluster job, ask for the GPU (docker run --gpus all)."
        )
    return (
        f"{opening} {failure.rstrip('.')}. Check `nvidia-smi` and CUDA_VISIBLE_DEVICES, and that "
        f"this build supports the card ({_OTHER_BUILDS})."
    )
