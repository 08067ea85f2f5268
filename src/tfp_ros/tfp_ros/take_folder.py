"""The output folder: its takes, its free space, and the place where discarded takes wait."""

from __future__ import annotations

import os
import re
import shutil
from pathlib import Path

from tfp_core.bags import claim_take_dir
from tfp_core.bags.layout import SET_ASIDE
from tfp_core.errors import TfpError
from tfp_core.paths import expand_home

DISCARDED = SET_ASIDE


class TakeFolder:
    """Nothing here ever deletes or overwrites a take."""

    def __init__(self, path: str | Path, task: str) -> None:
        self.path = expand_home(path).resolve()
        self._task = task

    def prepare(self) -> None:
        """Create the folder now, so that a wrong path does not wait for the first take to show."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise TfpError(
                f"{self.path}: cannot be the output folder: {error.strerror}. Choose another."
            ) from error
        if not os.access(self.path, os.W_OK | os.X_OK):
            raise TfpError(f"{self.path}: is not writable. Choose another output folder.")

    def takes(self) -> list[Path]:
        """This task's takes that were not discarded, in the order of their numbers."""
        numbered = [
            (int(match[1]), path)
            for path in self.path.glob(f"{self._task}_*")
            if (match := re.fullmatch(rf"{self._task}_(\d+)", path.name))
        ]
        return [path for _, path in sorted(numbered)]

    def free_bytes(self) -> int:
        """0 if the folder has gone, as it does when a drive is unplugged."""
        try:
            return shutil.disk_usage(self.path).free
        except OSError:
            return 0

    def claim(self) -> Path:
        return claim_take_dir(self.path, self._task)

    def discard(self, take: Path) -> Path:
        """Move a take to where training does not look."""
        return self._move(take, self.path / DISCARDED)

    def restore(self, discarded: Path) -> Path:
        return self._move(discarded, self.path)

    def _move(self, take: Path, folder: Path) -> Path:
        try:
            folder.mkdir(exist_ok=True)
            try:
                (target := folder / take.name).mkdir()
            except FileExistsError:
                target = claim_take_dir(folder, self._task)
            try:
                take.rename(target)  # replaces the empty directory that holds the name
            except OSError:
                target.rmdir()
                raise
        except OSError as error:
            raise TfpError(f"{take}: cannot be moved to {folder}: {error.strerror}.") from error
        return target
