"""Paths as people type them."""

from __future__ import annotations

import os
from pathlib import Path


def expand_home(path: str | Path) -> Path:
    """`~` and `~user` replaced as a shell would, which leaves `~tea.yaml` alone."""
    return Path(os.path.expanduser(path))  # noqa: PTH111 (Path.expanduser raises for that name)
