"""A LeRobot data set as a folder of takes, with a task config that trains on them."""

from __future__ import annotations

import math
import shutil
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tfp_core.bags import BagWriter, TakeInfo, TopicRoles, WriteFailed
from tfp_core.bags.agreement import LabelProblem, label_problems
from tfp_core.bags.definitions import COMPRESSED_IMAGE, JOINT_STATE
from tfp_core.bags.encode import encode_joint_state
from tfp_core.bags.take import TAKE_FORMAT, parse_stored
from tfp_core.config import ObservationConfig, TaskConfig, validate
from tfp_core.errors import TfpError, printable
from tfp_core.sensing.stamps import NS_PER_S, to_s
from tfp_training.data.folders import new_folder
from tfp_training.inspection.draft import REAL_TAKES, config_text, input_size, plain_name
from tfp_training.lerobot.cameras import choose_cameras
from tfp_training.lerobot.files import MissingFile
from tfp_training.lerobot.joints import Joints, Vector, find_joints
from tfp_training.lerobot.layout import list_numbers
from tfp_training.lerobot.source import STAMP_COLUMN, TAKES_FILE, Source, SourceEpisode

SKIPPED_FILE = "skipped.txt"

_START_NS = 1000 * NS_PER_S  # a zero stamp means "no stamp"
_GRID_TOLERANCE_S = 2e-4  # float32 seconds are no finer than this after a quarter of an hour
_RATE_TOLERANCE = 0.05
_STATES, _COMMANDS, _OTHER_ACTIONS = "joint_states", "joint_commands", "source_actions"
_MOST_LISTED = 20
_UNFINISHED_DOWNLOAD = "If a download stopped early, finish it and import again."
_FEWER_CAMERAS = "To keep episodes that lack one camera's video, choose the others with --camera."


@dataclass(frozen=True)
class ImportOptions:
    name: str | None = None
    fps: float | None = None  # the true rate, where the label is wrong
    origin: str | None = None
    state_key: str | None = None
    action_key: str | None = None
    lossless: bool = False
    cameras: Sequence[str] = ()  # all, if none is given
    dataset: str | None = None  # what the data set is called, if not by its folder


@dataclass(frozen=True)
class Imported:
    takes: int
    frames: int
    config: Path
    notes: list[str]
    warnings: list[str]  # what was left out, or looks wrong


@dataclass(frozen=True)
class _Take:
    episode: int
    instruction: str
    frames: int
    span_s: float
    measured: bool
    problems: list[LabelProblem]


def _stamps_ns(
    source: Source, episode: SourceEpisode, fps: float | None
) -> tuple[NDArray[np.int64], bool]:
    """Each frame's stamp, and whether it was measured rather than counted."""
    if fps is None and STAMP_COLUMN in source.features:
        stamps, measured = episode.column(STAMP_COLUMN, np.int64)[:, 0], True
    else:
        counted = episode.frame_numbers
        elapsed_s = episode.times_s - episode.times_s[0]
        drift_s = np.abs(elapsed_s - (counted - counted[0]) / source.fps).max()
        measured = bool(fps is None and drift_s > _GRID_TOLERANCE_S)
        seconds = elapsed_s if measured else counted / (fps or source.fps)
        stamps = _START_NS + np.rint(seconds.clip(-(2**31), 2**31) * NS_PER_S).astype(np.int64)
    if stamps.min() <= 0 or stamps.max() >= 2**31 * NS_PER_S or (np.diff(stamps) < 0).any():
        raise TfpError(
            f"{episode.path}: its times are not increasing stamps. "
            "Pass --fps to count time by frames."
        )
    return stamps, measured


def _rate_hz(source: Source, takes: list[_Take]) -> float:
    span_s = sum(take.span_s for take in takes)
    return sum(take.frames - 1 for take in takes) / span_s if span_s else source.fps


def _time_notes(source: Source, takes: list[_Take], fps: float | None) -> list[str]:
    notes = []
    if counted := sum(not take.measured for take in takes):
        notes.append(
            f"{counted} of {len(takes)} episodes have only frame-index time (frame number / "
            f"{fps or source.fps:g}). If the recording loop ran at another rate or stalled, holds "
            f"are wrong by as much{'' if fps else '; give the true rate with --fps'}."
        )
    true_hz = _rate_hz(source, takes)
    if abs((factor := true_hz / source.fps) - 1) > _RATE_TOLERANCE:
        notes.append(
            f"The data set is labelled {source.fps:g} fps but runs at {true_hz:.3g} Hz, a factor "
            f"of {factor:.3g}: by its label, a hold of 3 s would read {3 * factor:.3g} s. The "
            "takes use the true rate."
        )
    return notes


def _are_not_positions(joints: Joints, takes: list[_Take]) -> bool:
    """Whether, in most takes, most joints went elsewhere than the actions said."""

    def astray(take: _Take) -> int:
        return sum(len(problem.joints) for problem in take.problems if problem.kind == "unrelated")

    return sum(2 * astray(take) > len(joints.policy_joints) for take in takes) > len(takes) / 2


def _label_warnings(takes: list[_Take]) -> list[str]:
    """One line for each kind of problem, in the words of the first episode that has it."""
    by_kind: dict[tuple[str, bool], dict[int, list[LabelProblem]]] = defaultdict(dict)
    for take in takes:
        for problem in take.problems:
            by_kind[problem.kind, problem.serious].setdefault(take.episode, []).append(problem)
    lines = []
    for (_, serious), episodes in by_kind.items():
        first, *others = episodes
        line = f"Episode {first}: {'; '.join(map(str, episodes[first]))}."
        if others:
            line += f" Likewise episode {list_numbers(others)}."
        lines.append(line + " Training leaves such a take out." * serious)
    return lines


def _exported_takes(source: Source) -> list[TakeInfo]:
    """What `tfp export` noted of each take, unless the episodes have been edited since."""
    path = source.root / TAKES_FILE
    if not path.is_file():
        return []
    takes = parse_stored(path.read_bytes(), TAKE_FORMAT, str(path)).get("takes")
    fits = isinstance(takes, list) and len(takes) == len(source)
    return [validate(TakeInfo, take, path) for take in takes] if fits and takes else []


def _first_joints(source: Source, options: ImportOptions) -> Joints:
    """From the first episode that can say, so that one bad table costs the others nothing."""
    errors = []
    for entry in source.layout.entries:
        try:
            episode = source.episode(entry)
            return find_joints(source, episode, options.state_key, options.action_key)
        except TfpError as error:
            errors.append(error)
    raise next((error for error in errors if not isinstance(error, MissingFile)), errors[0])


class _Importer:
    """Settles which feature becomes which topic, and writes episodes accordingly."""

    def __init__(self, source: Source, options: ImportOptions) -> None:
        self._source = source
        self._options = options
        self._dataset = options.dataset or source.root.resolve().name
        self._known = _exported_takes(source)
        own_name = self._known[0].task if self._known else self._dataset.rpartition("/")[2]
        self.name = plain_name(options.name or own_name)
        self.joints = _first_joints(source, options)
        self.cameras, self.camera_notes = choose_cameras(source, options.cameras)
        vectors = {
            _STATES: self.joints.state,
            _COMMANDS: self.joints.commands,
            _OTHER_ACTIONS: self.joints.other_actions,
        }
        self._vectors: dict[str, Vector] = {t: v for t, v in vectors.items() if v is not None}

    def _describe(self, number: int, episode: SourceEpisode, measured: bool) -> TakeInfo:
        take = self._known[number] if self._known else TakeInfo(task=self.name, source="imported")
        return take.updated(
            task=self.name,
            instruction=episode.instruction,
            source="policy" if take.source == "policy" else "imported",
            origin=self._options.origin or take.origin,
            roles=TopicRoles(
                cameras={camera.name: camera.topic for camera in self.cameras},
                states=(_STATES,),
                actions=(_COMMANDS,) if self.joints.commands else (),
            ),
            joints=self.joints.policy_joints,
            events=take.events if measured else (),
            lost={},
            time_source=take.time_source if measured else "frame_index",
            notes=f"episode {episode.index} of LeRobot data set {self._dataset}",
        )

    def _check_labels(
        self, stamps_ns: NDArray[np.int64], vectors: dict[str, NDArray[np.float64]]
    ) -> list[LabelProblem]:
        joints = self.joints.policy_joints
        stamps_ns, rows = np.unique(stamps_ns, return_index=True)

        def positions(topic: str) -> NDArray[np.float64]:
            return vectors[topic][rows][:, [self._vectors[topic].names.index(j) for j in joints]]

        commands = positions(_COMMANDS) if _COMMANDS in vectors else np.empty((0, len(joints)))
        return label_problems(
            stamps_ns, positions(_STATES), stamps_ns[: len(commands)], commands, joints
        )

    def write_take(self, path: Path, number: int) -> _Take:
        source = self._source
        entry = source.layout.entries[number]
        source.require_files(entry, [camera.key for camera in self.cameras])
        episode = source.episode(entry)
        stamps, measured = _stamps_ns(source, episode, self._options.fps)
        vectors = {topic: vector.values(episode) for topic, vector in self._vectors.items()}
        if not np.isfinite(vectors[_STATES]).all(axis=1).any():
            raise TfpError(f"{episode.path}: no row has a finite position for every joint.")
        streams = [source.pictures(episode, c.key, c.is_depth) for c in self.cameras]
        # Pictures are compressed already, and would only cost time to compress again.
        with BagWriter(path, self._describe(number, episode, measured), "none") as writer:
            for topic in vectors:
                writer.add_topic(topic, JOINT_STATE)
            for camera in self.cameras:
                writer.add_topic(camera.topic, COMPRESSED_IMAGE)
            for row, (stamp, *pictures) in enumerate(zip(stamps.tolist(), *streams, strict=False)):
                if row and stamp == stamps[row - 1]:
                    continue  # a frame that an export at a fixed rate repeated
                for topic, values in vectors.items():
                    names = self._vectors[topic].names
                    writer.write(topic, stamp, encode_joint_state(stamp, names, values[row]))
                for camera, picture in zip(self.cameras, pictures, strict=True):
                    message = camera.encode(stamp, picture, self._options.lossless)
                    writer.write(camera.topic, stamp, message)
        span_s = to_s(int(stamps[row] - stamps[0]))
        problems = self._check_labels(stamps[: row + 1], vectors)
        return _Take(episode.index, episode.instruction, row + 1, span_s, measured, problems)

    def settings(self, takes: list[_Take], from_commands: bool) -> dict[str, Any]:
        period_s = round(1 / _rate_hz(self._source, takes), 3)
        return {
            "format": 1,
            "name": self.name,
            "instruction": takes[0].instruction,
            "max_duration_s": max(20, math.ceil(1.5 * max(take.span_s for take in takes))),
            **(self._known[0].timing_settings() if self._known else {"holds_s": []}),
            "robot": {
                "joints": self.joints.policy_joints,
                "action_source": "commands" if from_commands else "future_states",
            },
            "cameras": [
                {"name": c.name, "topic": f"camera/{c.name}/image_raw", "size": input_size(*c.size)}
                for c in self.cameras
                if c.size
            ],
            "observation": {
                "query_period_s": min(1.0, max(ObservationConfig().query_period_s, period_s))
            },
        }


def _first_lines(lines: list[str], rest: str = "") -> list[str]:
    more = [f"... and {len(lines) - _MOST_LISTED} more{rest}."] if len(lines) > _MOST_LISTED else []
    return lines[:_MOST_LISTED] + more


def import_dataset(
    source: Source, out: Path, options: ImportOptions, progress: Callable[[int], None]
) -> Imported:
    """Write each usable episode as a take under `out`, which appears only if there is one."""
    if options.fps is not None and not 0.5 < options.fps <= 10_000:
        raise TfpError(f"--fps {options.fps:g} is not a usable frame rate: give over 0.5 to 10000.")
    importer = _Importer(source, options)
    takes: list[_Take] = []
    skipped: list[str] = []
    advice: list[str] = []
    with new_folder(out) as folder:
        for number, entry in enumerate(source.layout.entries):
            # Skipped episodes keep their numbers, so a take has one name in every import.
            path = folder / f"{importer.name}_{number + 1:04d}"
            try:
                takes.append(importer.write_take(path, number))
            except WriteFailed:
                raise
            except TfpError as error:
                shutil.rmtree(path, ignore_errors=True)
                skipped.append(f"Skipped episode {entry.index}: {error}")
                if isinstance(error, MissingFile):
                    advice = [_UNFINISHED_DOWNLOAD, *[_FEWER_CAMERAS] * (len(importer.cameras) > 1)]
            progress(number + 1)
        if not takes:
            head = f"{source.root}: none of its {len(source)} episodes can be imported."
            raise TfpError("\n  ".join([head, *_first_lines(skipped), *advice]))
        if skipped:
            text = "".join(f"{line}\n" for line in skipped)
            (folder / SKIPPED_FILE).write_text(text, "utf-8", "backslashreplace")

        notes = _time_notes(source, takes, options.fps) + importer.joints.notes
        if (count := len({take.instruction for take in takes})) > 1:
            notes.append(f"The takes have {count} instructions, and the config has the first.")
        from_commands = importer.joints.commands is not None
        if _are_not_positions(importer.joints, takes):
            from_commands = False
            notes.append(
                f"The joints did not go where {importer.joints.commands} says, so it may hold "
                "steps or speeds, and the config learns from future states."
            )
        settings = importer.settings(takes, from_commands)
        validate(TaskConfig, settings, source.root)
        comments = [*map(printable, ["Written by `tfp import`.", *notes, *importer.camera_notes])]
        name = f"{importer.name}.yaml"
        (folder / name).write_text(
            config_text({"extends": REAL_TAKES, **settings}, comments), "utf-8"
        )
    warnings = [
        *importer.camera_notes,
        *source.notes,
        *_label_warnings(takes),
        *_first_lines(skipped, f", listed in {out / SKIPPED_FILE}"),
        *advice,
    ]
    return Imported(len(takes), sum(take.frames for take in takes), out / name, notes, warnings)
