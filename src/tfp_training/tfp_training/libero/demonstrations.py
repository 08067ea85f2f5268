"""LIBERO's demonstrations, from its own HDF5 files or from a LeRobot copy."""

from __future__ import annotations

import logging
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tfp_core.errors import TfpError, import_extra
from tfp_training.libero.conventions import RATE_HZ, upright

Picture = bytes | NDArray[np.uint8]  # a JPEG or PNG file, or RGB pixels

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Demonstration:
    """N steps, each an observation and the action that was taken after seeing it."""

    name: str
    instruction: str
    states: NDArray[np.float64]  # (N, 8)
    actions: NDArray[np.float64]  # (N, 7)
    pictures: tuple[Iterable[Picture], ...]  # upright; the agent's view, then the wrist's


def instruction_of(file_name: str) -> str:
    """The benchmark takes each instruction from its task's name, so training must too."""
    task = Path(file_name).stem.removesuffix("_demo")
    return re.sub(r"^[A-Z_]+SCENE\d+_", "", task).replace("_", " ")


class Hdf5Demonstrations:
    """One task's file."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with self._opened() as data:
            self._names = sorted(data, key=lambda name: int(name.rpartition("_")[2]))
        if not self._names:
            raise TfpError(f"{path}: holds no demonstrations. Download it again, or remove it.")

    def __len__(self) -> int:
        return len(self._names)

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        h5py = import_extra("h5py", "libero")
        try:
            with h5py.File(self._path, "r") as file:
                yield file["data"]
        except (OSError, KeyError, ValueError) as error:
            raise TfpError(
                f"{self._path}: is not a whole LIBERO demonstration file ({error}). "
                "Download it again."
            ) from error

    def _read(self, name: str) -> Demonstration:
        with self._opened() as data:
            seen, actions = data[name]["obs"], data[name]["actions"][()]
            states = np.hstack([seen["ee_states"][()], seen["gripper_states"][()]])
            views = [seen[key][()] for key in ("agentview_rgb", "eye_in_hand_rgb")]
            for view in views:
                if view.dtype != np.uint8 or view.shape[3:] != (3,) or len(view) != len(states):
                    raise ValueError(f"{name} has pictures of {view.dtype} {view.shape}")
            # LIBERO's own files, which have this attribute, store what was seen after each action.
            if "problem_info" in data.attrs:
                states, actions = states[:-1], actions[1:]
        pictures = tuple(map(upright, view[: len(states)]) for view in views)
        instruction = instruction_of(self._path.name)
        return Demonstration(f"{self._path}: {name}", instruction, states, actions, pictures)

    def __iter__(self) -> Iterator[Demonstration]:
        return map(self._read, self._names)


class LeRobotDemonstrations:
    """A converted copy, whose pictures are upright already."""

    def __init__(self, root: Path) -> None:
        from tfp_training.lerobot.source import Source  # needs the `lerobot` extra

        self._source = source = Source(root)
        state = source.pick(None, ("observation.state", "state"))
        action = source.pick(None, ("action", "actions"))
        wrists = [key for key in source.cameras if re.search("wrist|hand|image2", key)]
        if state is None or action is None or (len(source.cameras), len(wrists)) != (2, 1):
            raise TfpError(
                f"{root}: is not LIBERO: it needs a state, an action, the agent's view and the "
                f"wrist's, but has {', '.join(source.features)}. For other data, use `tfp import`."
            )
        self._vectors = state, action
        self._cameras = sorted(source.cameras, key=wrists.__contains__)
        if source.fps != RATE_HZ:
            _log.warning(
                "%s: is labelled %g fps, but LIBERO steps at %d Hz, a factor of %g in every "
                "interval. The takes use %d Hz.",
                *(root, source.fps, RATE_HZ, RATE_HZ / source.fps, RATE_HZ),
            )

    def __len__(self) -> int:
        return len(self._source)

    def __iter__(self) -> Iterator[Demonstration]:
        source = self._source
        for episode in source.episodes():
            states, actions = (episode.column(key) for key in self._vectors)
            pictures = tuple(source.pictures(episode, key) for key in self._cameras)
            name = f"{source.root}: episode {episode.index}"
            yield Demonstration(name, episode.instruction, states, actions, pictures)


Collection = Hdf5Demonstrations | LeRobotDemonstrations


def find_demonstrations(paths: Iterable[Path]) -> list[Collection]:
    """Each path is a LeRobot data set, an HDF5 file, or a folder with HDF5 files at any depth."""
    found: dict[Path, Collection] = {}
    for path in paths:
        if (path / "meta/info.json").is_file():
            found[path.resolve()] = LeRobotDemonstrations(path)
        elif files := [path] if path.is_file() else sorted(path.rglob("*.hdf5")):
            found.update({file.resolve(): Hdf5Demonstrations(file) for file in files})
        else:
            raise TfpError(
                f"{path}: has neither .hdf5 files nor meta/info.json. Give a folder of LIBERO's "
                "demonstrations, or of a LeRobot copy of them."
            )
    return list(found.values())
