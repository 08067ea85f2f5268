"""Tensors on disk: safetensors only, loaded strictly."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor, nn

from tfp_core.atomic import replacing
from tfp_core.errors import TfpError

if TYPE_CHECKING:
    from tfp_core.policy import Policy

_CHECKSUM = "sha256"


def _checksum(tensors: Mapping[str, Tensor], metadata: Mapping[str, str]) -> str:
    digest = hashlib.sha256(json.dumps(dict(metadata), sort_keys=True).encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name} {tensor.dtype} {list(tensor.shape)}".encode())
        if tensor.numel():
            digest.update(tensor.flatten().view(torch.uint8).numpy().data)
    return digest.hexdigest()


def _sort_metadata(path: Path) -> None:
    """Safetensors writes it in a random order, but equal runs must give equal files."""
    with path.open("r+b") as file:
        length = int.from_bytes(file.read(8), "little")
        header = json.loads(file.read(length))
        header["__metadata__"] = dict(sorted(header["__metadata__"].items()))
        file.seek(8)
        file.write(json.dumps(header, separators=(",", ":"), ensure_ascii=False).encode())


def save_tensors(tensors: Mapping[str, Tensor], path: Path, metadata: dict[str, str]) -> None:
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    try:
        with replacing(path) as scratch:
            scratch.touch()
            mode = scratch.stat().st_mode  # safetensors ignores the umask and writes 0600
            save_file(plain, scratch, {**metadata, _CHECKSUM: _checksum(plain, metadata)})
            _sort_metadata(scratch)
            scratch.chmod(mode)
    except (OSError, SafetensorError) as error:
        raise TfpError(f"{path}: cannot be written ({error}). Is the disk full?") from error


def read_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, str]]:
    """A file's tensors and its metadata, checked against its checksum if it has one."""
    try:
        with safe_open(path, framework="pt") as file:
            names = file.keys()
            tensors = {name: file.get_tensor(name) for name in names}
            metadata = file.metadata() or {}
    except (OSError, SafetensorError) as error:
        raise TfpError(
            f"{path}: is not a whole safetensors file ({error}). Copy it again."
        ) from error
    written = metadata.pop(_CHECKSUM, None)
    if written is not None and written != _checksum(tensors, metadata):
        raise TfpError(f"{path}: is damaged: it does not match its checksum. Copy it again.")
    return tensors, metadata


def trained_weights(module: nn.Module) -> dict[str, Tensor]:
    """The tensors that training changes."""
    return {name: value for name, value in module.named_parameters() if value.requires_grad}


def require_same_base(policy: Policy, path: Path, metadata: Mapping[str, str]) -> None:
    """Refuse weights that were trained beside other frozen ones than `policy` has."""
    then = metadata.get("base", "")
    now = policy.backbone.base_fingerprint()
    if then != now:
        raise TfpError(
            f"{path}: was trained on other base weights ({then or 'none'}) than those that "
            f"model.backbone.base gives now ({now or 'none'}). Set base, or its revision, to the "
            "original ones."
        )


def load_weights(policy: Policy, path: Path) -> None:
    """Fill every stored tensor of `policy` from `path`, or raise. Nothing stays random."""
    stored, metadata = read_tensors(path)
    wanted = policy.stored_weights()
    shared = sorted(wanted.keys() & stored.keys())
    faults = {
        "missing": sorted(wanted.keys() - stored.keys()),
        "unexpected": sorted(stored.keys() - wanted.keys()),
        "wrong shape": [name for name in shared if stored[name].shape != wanted[name].shape],
        "not finite": [name for name in shared if not stored[name].isfinite().all()],
    }
    found = [
        f"{fault}: {', '.join(names[:3])}{' and more' if len(names) > 3 else ''}"
        for fault, names in faults.items()
        if names
    ]
    if found:
        raise TfpError(
            f"{path}: does not fit the architecture ({'; '.join(found)}). "
            "Use the weights and the config of one and the same training run."
        )
    require_same_base(policy, path, metadata)
    for name, tensor in wanted.items():
        tensor.detach().copy_(stored[name])
