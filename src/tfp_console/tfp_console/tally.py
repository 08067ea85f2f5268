"""How many of a folder's takes are fit to train on."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from tfp_console.review import Review, review
from tfp_core.bags.annotations import annotations_path
from tfp_core.config import TaskConfig
from tfp_ros.take_folder import TakeFolder


class Progress(NamedTuple):
    usable: int = 0
    unusable: int = 0
    unchecked: int = 0


def _version(take: Path) -> tuple[int, ...]:
    """Changes when a take is closed or annotated."""
    times_ns = []
    for path in (take / "metadata.yaml", annotations_path(take)):
        try:
            times_ns.append(path.stat().st_mtime_ns)
        except OSError:
            times_ns.append(0)
    return tuple(times_ns)


class Tally:
    """It reads whole bags, so use it from one thread that nothing waits for."""

    def __init__(self, folder: TakeFolder, config: TaskConfig) -> None:
        self.progress = Progress(unchecked=len(folder.takes()))
        self._folder = folder
        self._config = config
        self._usable: dict[tuple[Path, tuple[int, ...]], bool] = {}

    def check(self, take: Path) -> Review:
        version = _version(take)
        verdict = review(take, self._config)
        self._usable[take, version] = verdict.usable
        return verdict

    def recount(self, recording: Path | None) -> None:
        """Check one more take, unless one is being recorded, which needs the processor more."""
        takes = [take for take in self._folder.takes() if take != recording]
        versions = [(take, _version(take)) for take in takes]
        unchecked = [version for version in versions if version not in self._usable]
        if unchecked and recording is None:
            self.check(unchecked[-1][0])
        known = [self._usable[version] for version in versions if version in self._usable]
        self.progress = Progress(sum(known), known.count(False), len(takes) - len(known))
