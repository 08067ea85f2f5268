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

    def count(self, recording: Path | None) -> list[Path]:
        """Bring `progress` up to date with what is known. Returns the takes still to check."""
        takes = [take for take in self._folder.takes() if take != recording]
        usable = [self._usable.get((take, _version(take))) for take in takes]
        self.progress = Progress(usable.count(True), usable.count(False), usable.count(None))
        return [take for take, known in zip(takes, usable, strict=True) if known is None]

    def recount(self, recording: Path | None) -> None:
        """Check one more take, unless one is being recorded, which needs the processor more."""
        if (unchecked := self.count(recording)) and recording is None:
            self.check(unchecked[-1])
            self.count(recording)
