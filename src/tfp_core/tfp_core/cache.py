"""Where files go that can be made again."""

from __future__ import annotations

import os
import sys
from pathlib import Path

from tfp_core.errors import TfpError
from tfp_core.paths import expand_home


def cache_dir(kind: str) -> Path:
    """The folder for one kind of cached file, created: under $TFP_CACHE_DIR or the user's cache."""
    if chosen := os.environ.get("TFP_CACHE_DIR"):
        root = expand_home(chosen)
    else:
        default = "~/Library/Caches" if sys.platform == "darwin" else "~/.cache"
        root = expand_home(os.environ.get("XDG_CACHE_HOME") or default) / "tfp"
    folder = root.absolute() / kind
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise TfpError(
            f"{folder}: cannot be created: {error.strerror}. Set TFP_CACHE_DIR to another folder."
        ) from error
    return folder
