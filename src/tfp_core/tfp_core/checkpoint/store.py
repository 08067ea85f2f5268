"""Finding, reading and writing checkpoint directories. Torch loads only with the weights."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tfp_core.atomic import replacing
from tfp_core.checkpoint.info import CHECKPOINT_FORMAT, CheckpointInfo
from tfp_core.config import shipped_tasks, validate
from tfp_core.errors import TfpError, suggest
from tfp_core.paths import expand_home
from tfp_core.shipped import CHECKPOINT_DIR

if TYPE_CHECKING:
    from torch import Tensor

    from tfp_core.policy import Policy
    from tfp_core.serving.client import Server

INFO_FILE = "checkpoint.json"
WEIGHTS_FILE = "weights.safetensors"
SERVER_PREFIX = "tfp://"
MAX_INFO_BYTES = 16 << 20  # room for the fingerprints of 200,000 takes


@dataclass(frozen=True)
class Checkpoint:
    """A checkpoint directory and its description. With a `server`, the weights are over there."""

    path: Path
    info: CheckpointInfo
    server: Server | None = None

    @cached_property
    def identity(self) -> str:
        """A digest of the description and the weights, wherever they are."""
        if self.server is not None:
            return self.server.identity
        digest = hashlib.sha256((self.path / INFO_FILE).read_bytes())
        with (self.path / WEIGHTS_FILE).open("rb") as file:
            while block := file.read(1 << 22):
                digest.update(block)
        return digest.hexdigest()[:32]

    @cached_property
    def policy(self) -> Policy:
        """The network with its weights, loaded strictly on first use, on the CPU."""
        if self.server is not None:
            raise TfpError(f"This needs the weights that {self.path} serves. Give their folder.")
        from tfp_core.checkpoint.weights import load_weights
        from tfp_core.policy import Policy

        policy = Policy(self.info.config, self.info.statistics)
        load_weights(policy, self.path / WEIGHTS_FILE)
        return policy.eval()


def shipped_checkpoints() -> list[str]:
    """The names that `load_checkpoint` accepts in place of a path."""
    return sorted(path.parent.name for path in CHECKPOINT_DIR.glob(f"*/{INFO_FILE}"))


def _locate(name_or_dir: str | Path) -> Path:
    path = expand_home(name_or_dir)
    name = str(name_or_dir)
    if (path / INFO_FILE).is_file():
        return path
    if name in shipped_checkpoints():
        return CHECKPOINT_DIR / name
    if name in shipped_tasks():
        raise TfpError(
            f"No checkpoint is shipped for '{name}'. Make one:\n"
            f"  tfp run record task:={name} robot:=a1 rig:=RIG.yaml output:=data/{name}\n"
            f"  tfp train {name} --data data/{name} --out runs/{name}\n"
            f"and pass runs/{name} as the checkpoint."
        )
    if path.exists():
        raise TfpError(f"{path}: has no {INFO_FILE}. Give the folder that `tfp train --out` wrote.")
    raise TfpError(
        f"'{name}' is neither a folder nor a shipped checkpoint. "
        f"{suggest(name, shipped_checkpoints())}"
    )


def read_info(name_or_dir: str | Path) -> CheckpointInfo:
    """Read a checkpoint's description."""
    if str(name_or_dir).startswith(SERVER_PREFIX):
        return load_checkpoint(name_or_dir).info
    path = _locate(name_or_dir) / INFO_FILE
    if path.stat().st_size > MAX_INFO_BYTES:
        raise TfpError(f"{path}: may be at most 16 MiB. Is this the right file?")
    try:
        data = json.loads(path.read_bytes())
    except (OSError, RecursionError, ValueError) as error:
        raise TfpError(f"{path}: cannot be read ({error}). Copy the checkpoint again.") from error
    return _parse_info(data, path)


def _parse_info(data: Any, path: Path) -> CheckpointInfo:
    version = data.get("format") if isinstance(data, dict) else None
    if version != CHECKPOINT_FORMAT:
        raise TfpError(
            f"{path}: has checkpoint format {version}, but this release reads format "
            f"{CHECKPOINT_FORMAT}. If it is newer, update TFP."
        )
    return validate(CheckpointInfo, data, path)


def load_checkpoint(name_or_dir: str | Path) -> Checkpoint:
    """Open a checkpoint directory, a shipped checkpoint by name, or tfp://HOST:PORT."""
    if str(name_or_dir).startswith(SERVER_PREFIX):
        from tfp_core.serving.client import describe

        server, data = describe(str(name_or_dir).removeprefix(SERVER_PREFIX))
        return Checkpoint(Path(server.address), _parse_info(data, Path(server.address)), server)
    path = _locate(name_or_dir)
    if not (path / WEIGHTS_FILE).is_file():
        raise TfpError(f"{path}: has no {WEIGHTS_FILE}. Copy the whole checkpoint folder.")
    return Checkpoint(path.resolve(), read_info(path))


def save_checkpoint(
    directory: Path,
    info: CheckpointInfo,
    weights: Mapping[str, Tensor],
    step: int = 0,
    base_fingerprint: str = "",
) -> None:
    """Write a checkpoint. A kill at any moment leaves one that loads, with whole weights.

    That holds because the saves of a run differ in nothing of `info` that the weights depend on.
    """
    from tfp_core.checkpoint.weights import save_tensors

    directory.mkdir(parents=True, exist_ok=True)
    half = info.config.training.weights_dtype == "float16"
    stored = {k: v.half() if half and v.is_floating_point() else v for k, v in weights.items()}
    base = {"base": base_fingerprint} if base_fingerprint else {}
    save_tensors(stored, directory / WEIGHTS_FILE, {"step": str(step), **base})
    info = info.model_copy(update={"step": step or info.step})
    with replacing(directory / INFO_FILE) as scratch:
        scratch.write_text(info.model_dump_json(indent=2) + "\n", encoding="utf-8")
