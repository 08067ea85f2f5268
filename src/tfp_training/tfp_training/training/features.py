"""A frozen vision model's pooled features of every frame, computed once and kept on disk."""

from __future__ import annotations

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from tfp_core.backbones.base import Backbone
from tfp_core.cache import cache_dir
from tfp_core.config import TaskConfig
from tfp_core.errors import TfpError
from tfp_training.data.episode import Episode
from tfp_training.data.npz import read_npz, write_npz

# Raise this whenever the same pictures and weights would give other features.
FEATURES_VERSION = 1

_FRAMES_AT_ONCE = 32


class FeaturesMissing(TfpError):
    """The cache has been emptied since it was filled."""


@dataclass(frozen=True)
class StoredFeatures:
    """Reads a filled cache. It needs no model, so a thread or a worker process can use it."""

    folder: Path
    settings: str

    def path(self, episode: Episode) -> Path:
        # Which of a bag's frames are usable depends on further settings, and shows in the stamps.
        content = (self.settings + episode.fingerprint).encode() + episode.stamps_ns.tobytes()
        return self.folder / f"{hashlib.sha256(content).hexdigest()[:32]}.features"

    def __call__(self, episode: Episode) -> NDArray[np.float32]:
        found = read_npz(self.path(episode), verify=False)  # filling the cache has checked it
        if found is None:
            raise FeaturesMissing(f"{self.folder}: was emptied while in use. Run this again.")
        return found[1]["pooled"]


class FeatureCache:
    """Fills itself as episodes are first asked for. Any number of processes may share it."""

    def __init__(self, backbone: Backbone, config: TaskConfig, device: torch.device) -> None:
        self._backbone = backbone
        self._device = device
        cameras = [camera.model_dump(mode="json") for camera in config.cameras]
        settings = json.dumps([FEATURES_VERSION, backbone.pooling_key(), cameras])
        self.stored = StoredFeatures(cache_dir("features"), settings)

    @torch.no_grad()
    def _compute(self, episode: Episode) -> NDArray[np.float32]:
        parts = []
        for start in range(0, len(episode), _FRAMES_AT_ONCE):
            images = {
                name: torch.tensor(frames[start : start + _FRAMES_AT_ONCE], device=self._device)
                for name, frames in episode.images.items()
            }
            parts.append(self._backbone.pool(images).cpu().numpy())
        return np.concatenate(parts)

    def __call__(self, episode: Episode) -> NDArray[np.float32]:
        """(frames, width), for every frame of `episode`."""
        path = self.stored.path(episode)
        found = read_npz(path)
        if found is not None:
            return found[1]["pooled"]
        pooled = self._compute(episode)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            write_npz(path, {}, {"pooled": pooled})
        except OSError as error:
            raise TfpError(
                f"{path.parent}: cannot be written: {error.strerror}. "
                "Free some space, or set TFP_CACHE_DIR to another folder."
            ) from error
        return pooled
