"""Takes as a LeRobot data set, with their true stamps in an extra column."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from tfp_core.bags import Bag, TakeInfo
from tfp_core.bags.annotations import MARKER, edited_take, read_annotations
from tfp_core.bags.asked import take_goal
from tfp_core.bags.take import TAKE_FORMAT, hold_goals
from tfp_core.config import TaskConfig
from tfp_core.errors import TfpError
from tfp_core.sensing.stamps import NS_PER_S
from tfp_training.data.cache import TakeStatus
from tfp_training.data.decoding import AlignedBag, align_bag
from tfp_training.data.episode import Episode
from tfp_training.data.folders import new_folder
from tfp_training.data.loading import check_include, refuse_unwanted
from tfp_training.data.spool import FrameSpool
from tfp_training.lerobot.sink import Sink
from tfp_training.lerobot.source import STAMP_COLUMN, TAKES_FILE

_DRIFT_NOTED_S = 0.1


@dataclass(frozen=True)
class ExportOptions:
    fps: int | None = None  # resample to this rate; without it, one row a frame
    lossless: bool = False
    include: Collection[str] = ()


@dataclass(frozen=True)
class Exported:
    episodes: int
    frames: int
    fps: int
    notes: list[str]


def _rows(
    stamps_ns: NDArray[np.int64], fps: int | None
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The frame in each row, and the time that the row stands for."""
    if fps is None:
        return np.arange(len(stamps_ns)), stamps_ns
    count = round(int(stamps_ns[-1] - stamps_ns[0]) * fps / NS_PER_S) + 1
    grid_ns = stamps_ns[0] + np.arange(count) * NS_PER_S // fps
    halfway_ns = stamps_ns[:-1] + np.diff(stamps_ns) // 2
    return np.searchsorted(halfway_ns, grid_ns), grid_ns


def _with_edits(take: TakeInfo, path: Path) -> TakeInfo:
    """Annotations do not travel, so marks become markers and give the same holds on import."""
    annotations = read_annotations(path)
    take = edited_take(take, annotations)
    if annotations is None or len(annotations.events) < 2:
        return take
    events = [event for event in take.events if event.name != MARKER]
    events += [mark.model_copy(update={"name": MARKER}) for mark in annotations.events]
    return take.updated(events=sorted(events, key=lambda event: event.stamp_ns), quantities_s={})


class _Exporter:
    def __init__(self, folder: Path, config: TaskConfig, options: ExportOptions) -> None:
        self._folder = folder
        self._config = config
        self._options = options
        self._sizes: dict[str, tuple[int, int]] = {}
        self.sink: Sink | None = None
        self.takes: list[TakeInfo] = []
        self.notes: list[str] = []
        self.drift_s = 0.0

    def _pictures(
        self, path: Path, spool: FrameSpool, camera: str, indices: NDArray[np.int64]
    ) -> Iterator[NDArray[np.uint8]]:
        for index in indices.tolist():
            rgb = spool.picture(camera, index)
            width, height = size = self._sizes.setdefault(camera, (rgb.shape[1], rgb.shape[0]))
            if rgb.shape[:2] != (height, width):
                note = f"{path}: camera '{camera}' is resized to the first take's {width}x{height}."
                self.notes += [note] * (note not in self.notes)
                rgb = np.asarray(cv2.resize(rgb, size, interpolation=cv2.INTER_AREA), np.uint8)
            yield rgb

    def _actions(
        self, path: Path, aligned: AlignedBag, times_ns: NDArray[np.int64], row_ns: int
    ) -> NDArray[np.float32]:
        """Every row needs one, so where none was recorded it is the state of one row later."""
        episode = Episode(
            path, "", "unknown", "", aligned.stamps_ns, {}, aligned.states,
            aligned.action_stamps_ns, aligned.actions, unlabelled_ns=aligned.unlabelled_ns,
        )  # fmt: skip
        if self._config.robot.action_source == "future_states":
            return episode.actions_at(times_ns + row_ns)[0]
        actions, labelled = episode.actions_at(times_ns[:, None] + row_ns * np.array([0, -1, 1]))
        known = labelled.any(axis=1, keepdims=True)
        if missing := np.count_nonzero(~known):
            self.notes.append(f"{path}: {missing} rows have no command, and get the next state.")
        went = replace(
            episode, action_stamps_ns=aligned.stamps_ns, actions=aligned.states, unlabelled_ns=()
        )
        return np.where(known, actions[:, 0], went.actions_at(times_ns + row_ns)[0])

    def _write(self, path: Path, take: TakeInfo, aligned: AlignedBag, spool: FrameSpool) -> None:
        rows, times_ns = _rows(aligned.stamps_ns, self._options.fps)
        elapsed_s = (times_ns - times_ns[0]) / NS_PER_S
        if self.sink is None:
            rate_hz = (len(rows) - 1) / elapsed_s[-1] if len(rows) > 1 else 1
            fps = self._options.fps or max(1, round(rate_hz))
            self.sink = Sink(
                self._folder, fps, self._config.robot.joints, not self._options.lossless
            )
        self.drift_s = max(
            self.drift_s, np.abs(elapsed_s - np.arange(len(rows)) / self.sink.fps).max()
        )
        self.sink.add_episode(
            take.instruction or self._config.instruction or self._config.name,
            {
                "observation.state": aligned.states[rows],
                "action": self._actions(path, aligned, times_ns, NS_PER_S // self.sink.fps),
                STAMP_COLUMN: aligned.stamps_ns[rows],
            },
            {
                f"observation.images.{name}": self._pictures(path, spool, name, indices[rows])
                for name, indices in aligned.frames.items()
            },
        )
        self.takes.append(take)

    def add(self, path: Path) -> None:
        with contextlib.closing(FrameSpool()) as spool:
            try:
                with Bag(path) as bag:
                    # A data set cannot say whose commands are whose, so a correction is a rollout.
                    status = replace(TakeStatus.of(bag), corrected=False)
                    refuse_unwanted(path, self._options.include, status)
                    aligned = align_bag(bag, self._config, spool.add)
                    # Reading it may have shown damage inside.
                    refuse_unwanted(path, self._options.include, TakeStatus.of(bag))
            except TfpError as error:
                self.notes.append(f"Skipped {path}: {str(error).removeprefix(f'{path}: ')}")
                return
            take = bag.take or TakeInfo.for_task(self._config, origin="unknown", source="imported")
            take = _with_edits(take, path)
            if self._config.goals:
                goal = take_goal(bag.take, read_annotations(path), self._config)
                take = take.updated(
                    goal=goal,
                    goal_ranges=self._config.goals,
                    holds_s=self._config.holds_for(),
                    hold_goals=hold_goals(self._config),
                )
            findings = (*aligned.warnings, *aligned.faults, *aligned.advice)
            self.notes += [f"{path}: {warning}" for warning in dict.fromkeys(findings)]
            self._write(path, take, aligned, spool)


def export_takes(
    bags: Sequence[Path],
    config: TaskConfig,
    out: Path,
    options: ExportOptions,
    progress: Callable[[int], None],
) -> Exported:
    """Write the whole, successful demonstrations. `out` appears only once it is whole."""
    check_include(options.include)
    with new_folder(out) as folder:
        exporter = _Exporter(folder, config, options)
        for done, path in enumerate(bags, start=1):
            exporter.add(path)
            progress(done)
        if (sink := exporter.sink) is None:
            raise TfpError("\n  ".join([f"No usable take among {len(bags)}:", *exporter.notes]))
        sink.finish()
        takes = [take.model_dump(mode="json") for take in exporter.takes]
        (folder / TAKES_FILE).write_text(
            json.dumps({"format": TAKE_FORMAT, "takes": takes}), "utf-8"
        )
    if exporter.drift_s > _DRIFT_NOTED_S:
        exporter.notes.append(
            f"LeRobot counts time by frames, here wrong by up to {exporter.drift_s:.2f} s. "
            f"The true times are in '{STAMP_COLUMN}'; --fps {sink.fps} resamples them evenly."
        )
    return Exported(len(takes), sink.frames, sink.fps, exporter.notes)
