"""Queries in ONNX Runtime. Once the export is cached, this never imports torch."""

from __future__ import annotations

import hashlib
from contextlib import suppress
from pathlib import Path

import numpy as np
import onnxruntime

import tfp_core
from tfp_core.atomic import replacing
from tfp_core.cache import cache_dir
from tfp_core.checkpoint import Checkpoint
from tfp_core.checkpoint.store import WEIGHTS_FILE
from tfp_core.runtimes.base import Floats, Inference
from tfp_core.sensing.observation import Observation

_NETWORK_SOURCES = (
    "policy.py",
    "countdown.py",
    "memory/**/*.py",
    "backbones/**/*.py",
    "runtimes/onnx_export.py",
)


def _checksum(graph: bytes) -> str:
    return hashlib.sha256(graph).hexdigest()[:16]


def _cached_export(checkpoint: Checkpoint) -> bytes:
    """The exported graph, named after the weights, the config, the code, and its own checksum."""
    digest = hashlib.sha256(checkpoint.info.model_dump_json().encode())
    package = Path(tfp_core.__file__).parent
    sources = sorted(path for pattern in _NETWORK_SOURCES for path in package.glob(pattern))
    for path in (checkpoint.path / WEIGHTS_FILE, *sources):
        digest.update(path.read_bytes())
    folder = cache_dir("onnx")
    key = digest.hexdigest()[:32]
    for path in folder.glob(f"{key}.*.onnx"):
        with suppress(OSError):
            graph = path.read_bytes()
            if path.name == f"{key}.{_checksum(graph)}.onnx":
                return graph
            path.unlink()
    from tfp_core.runtimes.onnx_export import trace

    graph = trace(checkpoint)
    with replacing(folder / f"{key}.{_checksum(graph)}.onnx") as scratch:
        scratch.write_bytes(graph)
    return graph


def _export(checkpoint: Checkpoint) -> bytes:
    model = checkpoint.info.config.model
    if model.backbone.is_built_in and model.memory.is_built_in:
        return _cached_export(checkpoint)
    # A plug-in may import any code, so no key could tell when its graph has gone stale.
    from tfp_core.runtimes.onnx_export import trace_and_verify

    return trace_and_verify(checkpoint)


class OnnxRuntime:
    """The whole query, from pixels to chunk, as one graph."""

    name = "onnx on cpu"

    def __init__(self, checkpoint: Checkpoint, threads: int) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        # Spinning between queries would take a core from the cameras and the driver.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self._session = onnxruntime.InferenceSession(
            _export(checkpoint), options, providers=["CPUExecutionProvider"]
        )
        self._inputs = [item.name for item in self._session.get_inputs()]

    def infer(
        self,
        observation: Observation,
        memory: Floats,
        dt_s: float,
        noise: Floats,
        instruction: str,
        goal: Floats | None = None,
    ) -> Inference:
        given: dict[str, np.ndarray] = {
            "joints": observation.state.astype(np.float32),
            "memory": memory,
            "dt_s": np.array(dt_s, np.float32),
            "noise": noise,
            **{f"image_{name}": image for name, image in observation.images.items()},
        }
        if goal is not None:
            given["goal"] = goal
        outputs = self._session.run(None, {name: given[name][None] for name in self._inputs})
        return Inference(*(output[0] for output in outputs))
