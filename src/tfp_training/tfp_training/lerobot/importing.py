"""A LeRobot data set as a folder of takes, with a task config that trains on them."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tfp_core.bags import BagWriter, TakeInfo, TopicRoles
from tfp_core.bags.definitions import COMPRESSED_IMAGE, JOINT_STATE
from tfp_core.bags.encode import encode_compressed, encode_joint_state, encode_picture_file
from tfp_core.bags.take import TAKE_FORMAT, parse_stored
from tfp_core.config import ObservationConfig, TaskConfig, validate
from tfp_core.errors import TfpError
from tfp_core.sensing.images import decode_image
from tfp_core.sensing.stamps import NS_PER_S, to_s
from tfp_training.data.folders import new_folder
from tfp_training.inspection.draft import config_text, input_size, plain_name
from tfp_training.lerobot.source import STAMP_COLUMN, TAKES_FILE, Source, SourceEpisode

_START_NS = 1000 * NS_PER_S  # a zero stamp means "no stamp"
_GRID_TOLERANCE_S = 2e-4  # float32 seconds are no finer than this after a quarter of an hour
_RATE_TOLERANCE = 0.05
_STATES, _COMMANDS, _OTHER_ACTIONS = "joint_states", "joint_commands", "source_actions"


@dataclass(frozen=True)
class ImportOptions:
    name: str | None = None
    fps: float | None = None  # the true rate, where the label is wrong
    origin: str | None = None
    state_key: str | None = None
    action_key: str | None = None
    lossless: bool = False


@dataclass(frozen=True)
class Imported:
    takes: int
    frames: int
    config: Path
    notes: list[str]


def _stamps_ns(
    source: Source, episode: SourceEpisode, fps: float | None
) -> tuple[NDArray[np.int64], bool]:
    """Each frame's stamp, and whether it was measured rather than counted."""
    counted = episode.column("frame_index")[:, 0]
    if fps is None and STAMP_COLUMN in source.features:
        return episode.column(STAMP_COLUMN, np.int64)[:, 0], True
    times_s = episode.column("timestamp")[:, 0]
    drift_s = np.abs(times_s - times_s[0] - (counted - counted[0]) / source.fps).max()
    measured = bool(fps is None and drift_s > _GRID_TOLERANCE_S)
    seconds = times_s - times_s[0] if measured else counted / (fps or source.fps)
    return _START_NS + np.rint(seconds * NS_PER_S).astype(np.int64), measured


def _rate_mismatch(labelled_hz: float, true_hz: float) -> list[str]:
    if abs(true_hz / labelled_hz - 1) <= _RATE_TOLERANCE:
        return []
    factor = true_hz / labelled_hz
    note = (
        f"The data set is labelled {labelled_hz:g} fps but runs at {true_hz:.3g} Hz, a factor of "
        f"{factor:.3g}: by its label, a hold of 3 s would read {3 * factor:.3g} s. The takes use "
        "the true rate."
    )
    return [note]


def _exported_takes(source: Source) -> list[TakeInfo]:
    """What `tfp export` noted of each take, unless the episodes have been edited since."""
    path = source.root / TAKES_FILE
    if not path.is_file():
        return []
    takes = parse_stored(path.read_bytes(), TAKE_FORMAT, str(path)).get("takes")
    fits = isinstance(takes, list) and len(takes) == len(source)
    return [validate(TakeInfo, take, path) for take in takes] if fits and takes else []


class _Importer:
    """Settles, from the first episode, which feature becomes which topic."""

    def __init__(self, source: Source, options: ImportOptions) -> None:
        self.source, self.options, self.notes = source, options, list[str]()
        state_key = source.pick(options.state_key, ("observation.state", "state"))
        if state_key is None or not source.cameras:
            raise TfpError(
                f"{source.root}: needs a camera and a state among its features "
                f"({', '.join(source.features)}). Name the state with --state-key."
            )
        self.known = _exported_takes(source)
        given = options.name or (self.known[0].task if self.known else source.root.resolve().name)
        self.name = plain_name(given)
        self.cameras = self._name_cameras()
        self.sizes: dict[str, tuple[int, int]] = {}

        first = next(source.episodes())
        count = first.column(state_key).shape[1]
        self.joints = source.names(state_key, count) or [f"joint{i + 1}" for i in range(count)]
        self.vectors = {_STATES: (state_key, self.joints)}
        if action_key := source.pick(options.action_key, ("action", "actions")):
            self._place_actions(action_key, first.column(action_key).shape[1])
        if _COMMANDS not in self.vectors:
            self.notes.append(
                "It has no actions that are positions of the state's joints, so the config "
                "learns from future states."
            )
        self.instruction = first.instruction

    def _name_cameras(self) -> dict[str, str]:
        short = [
            key.removeprefix("observation.").removeprefix("images.") for key in self.source.cameras
        ]
        names = [n if n[0].isalpha() else f"camera{n}" for n in map(plain_name, short)]
        if len(set(names)) < len(names):
            names = [f"{name}_{number}" for number, name in enumerate(names, start=1)]
        return dict(zip(names, self.source.cameras, strict=True))

    def _place_actions(self, key: str, count: int) -> None:
        names = self.source.names(key, count)
        by_position = names is None or (self.options.action_key and set(names) != set(self.joints))
        if by_position and count == len(self.joints):
            names = self.joints
            self.notes.append(f"'{key}' is taken to be positions of the state's joints, in order.")
        if names and set(names) <= set(self.joints):
            self.vectors[_COMMANDS] = key, names
        else:
            self.vectors[_OTHER_ACTIONS] = key, names or [f"action{i + 1}" for i in range(count)]

    def _describe(self, number: int, episode: SourceEpisode, measured: bool) -> TakeInfo:
        blank = TakeInfo(task=self.name, source="imported")
        take = self.known[number] if self.known else blank
        return take.updated(
            task=self.name,
            instruction=episode.instruction,
            source="policy" if take.source == "policy" else "imported",
            origin=self.options.origin or take.origin,
            roles=TopicRoles(
                cameras={name: f"camera/{name}/image_raw/compressed" for name in self.cameras},
                states=(_STATES,),
                actions=(_COMMANDS,) if _COMMANDS in self.vectors else (),
            ),
            joints=self.vectors.get(_COMMANDS, self.vectors[_STATES])[1],
            events=take.events if measured else (),
            lost={},
            time_source=take.time_source if measured else "frame_index",
            notes=f"episode {episode.index} of LeRobot data set {self.source.root.resolve().name}",
        )

    def _picture(self, camera: str, stamp_ns: int, picture: bytes | NDArray[np.uint8]) -> bytes:
        is_file = isinstance(picture, bytes)
        if camera not in self.sizes:
            try:
                rgb: Any = (
                    decode_image(SimpleNamespace(format="", data=picture)) if is_file else picture
                )
            except TfpError as error:
                raise TfpError(f"{self.source.root}: {self.cameras[camera]}: {error}") from error
            self.sizes[camera] = rgb.shape[1], rgb.shape[0]
        if isinstance(picture, bytes):
            return encode_picture_file(stamp_ns, picture)
        return encode_compressed(stamp_ns, picture, "png" if self.options.lossless else "jpeg")

    def write_take(
        self, folder: Path, number: int, episode: SourceEpisode
    ) -> tuple[NDArray[np.int64], bool]:
        stamps, measured = _stamps_ns(self.source, episode, self.options.fps)
        if stamps.min() <= 0 or stamps.max() >= 2**31 * NS_PER_S or (np.diff(stamps) < 0).any():
            raise TfpError(
                f"{episode.path}: the times of episode {episode.index} are not increasing stamps. "
                "Pass --fps to count time by frames."
            )
        take = self._describe(number, episode, measured)
        vectors = {topic: episode.column(key) for topic, (key, _) in self.vectors.items()}
        pictures = {name: self.source.pictures(episode, key) for name, key in self.cameras.items()}
        with BagWriter(folder / f"{self.name}_{number + 1:04d}", take) as writer:
            for topic in vectors:
                writer.add_topic(topic, JOINT_STATE)
            for topic in take.roles.cameras.values():
                writer.add_topic(topic, COMPRESSED_IMAGE)
            for row, stamp in enumerate(stamps.tolist()):
                frames = {name: next(stream) for name, stream in pictures.items()}
                if row and stamp == stamps[row - 1]:
                    continue  # a frame that an export at a fixed rate repeated
                for topic, values in vectors.items():
                    names = self.vectors[topic][1]
                    writer.write(topic, stamp, encode_joint_state(stamp, names, values[row]))
                for name, frame in frames.items():
                    writer.write(take.roles.cameras[name], stamp, self._picture(name, stamp, frame))
        return stamps, measured

    def settings(self, rate_hz: float, longest_s: float) -> dict[str, Any]:
        commands = self.vectors.get(_COMMANDS)
        return {
            "format": 1,
            "name": self.name,
            "instruction": self.instruction,
            "max_duration_s": max(20, math.ceil(1.5 * longest_s)),
            "holds_s": list(self.known[0].holds_s) if self.known else [],
            "robot": {
                "joints": commands[1] if commands else self.joints,
                "action_source": "commands" if commands else "future_states",
            },
            "cameras": [
                {"name": name, "topic": f"camera/{name}/image_raw", "size": input_size(*size)}
                for name, size in self.sizes.items()
            ],
            "observation": {
                "query_period_s": min(
                    1.0, max(ObservationConfig().query_period_s, round(1 / rate_hz, 3))
                )
            },
        }


def import_dataset(
    source: Source, out: Path, options: ImportOptions, progress: Callable[[int], None]
) -> Imported:
    """Write every episode as a take under `out`, which appears only if all of them succeed."""
    if options.fps is not None and not 0.5 < options.fps <= 10_000:
        raise TfpError(f"--fps {options.fps:g} is not a usable frame rate: give over 0.5 to 10000.")
    importer = _Importer(source, options)
    frames, spans_s, counted = 0, [], 0
    with new_folder(out) as folder:
        for number, episode in enumerate(source.episodes()):
            stamps, measured = importer.write_take(folder, number, episode)
            frames, counted = frames + len(stamps), counted + (not measured)
            spans_s.append(to_s(int(stamps[-1] - stamps[0])))
            progress(number + 1)
        rate_hz = (frames - len(source)) / sum(spans_s) if any(spans_s) else source.fps
        notes = _rate_mismatch(source.fps, rate_hz) + importer.notes
        if counted:
            notes.insert(
                0,
                f"{counted} of {len(source)} episodes have only frame-index time (frame number / "
                f"{options.fps or source.fps:g}). If the recording loop ran at another rate or "
                "stalled, holds are wrong by as much"
                + ("." if options.fps else "; give the true rate with --fps."),
            )
        settings, name = importer.settings(rate_hz, max(spans_s)), f"{importer.name}.yaml"
        validate(TaskConfig, settings, source.root)
        (folder / name).write_text(
            config_text(settings, ["Written by `tfp import`.", *notes]), "utf-8"
        )
    return Imported(len(source), frames, out / name, notes)
