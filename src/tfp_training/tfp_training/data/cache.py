"""Each bag is decoded once for each preprocessing, into one file that is then memory-mapped."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tfp_core.bags import Bag, TakeInfo
from tfp_core.bags.annotations import read_trim, try_annotations
from tfp_core.bags.asked import take_goal
from tfp_core.bags.layout import file_signature
from tfp_core.cache import cache_dir
from tfp_core.config import TaskConfig
from tfp_core.errors import TfpError
from tfp_training.data.decoding import decode_bag
from tfp_training.data.episode import Episode
from tfp_training.data.npz import PARTIAL_SUFFIX, read_npz, write_npz

# Raise this whenever the same bag and config would give other arrays.
CACHE_VERSION = 5

_SUFFIX = ".episode"
_KEEP_DAYS = {_SUFFIX: 30, PARTIAL_SUFFIX: 1}


@dataclass(frozen=True)
class TakeStatus:
    """What decides whether a take is trained on."""

    outcome: str
    source: str
    damage: list[str]
    corrected: bool = False

    @classmethod
    def of(cls, bag: Bag) -> TakeStatus:
        take = bag.take
        if take is None:
            return cls("unknown", "", bag.damage)
        return cls(take.outcome, take.source, bag.damage, take.kind == "correction")


def _signature(path: Path) -> list[list[Any]]:
    """Changes with the bag's files and with its trim."""
    trim = read_trim(path)
    return [*file_signature(path), *([["trim", trim.start_ns, trim.end_ns]] if trim else [])]


class EpisodeCache:
    """The cached episodes of one config. Any number of processes may share the folder."""

    def __init__(self, config: TaskConfig) -> None:
        self._config = config
        self._folder = cache_dir("episodes")
        self._newest_s: float | None = None
        cameras = [camera.model_dump(exclude={"compressed"}) for camera in config.cameras]
        robot = {**config.robot.model_dump(), "commands": config.command_rules.model_dump()}
        self._settings = json.dumps(
            [CACHE_VERSION, cameras, robot, config.observation.max_skew_s]
        ).encode()

    def _entry(self, path: Path) -> Path:
        key = hashlib.sha256(self._settings + os.fsencode(path.resolve())).hexdigest()[:32]
        return self._folder / (key + _SUFFIX)

    def _read(
        self, path: Path, signature: list[list[Any]] | None
    ) -> tuple[Episode, TakeStatus] | None:
        """Without a `signature`, the entry has been checked before, or has just been written."""
        found = read_npz(self._entry(path), verify=signature is not None)
        if found is None or signature not in (None, found[0].get("signature")):
            return None
        facts, arrays = found
        take = TakeInfo.model_validate(facts["take"]) if facts["take"] else None
        episode = Episode(
            path=path,
            fingerprint=facts["fingerprint"],
            origin=facts["origin"],
            instruction=facts["instruction"] or self._config.instruction,
            stamps_ns=arrays["stamps_ns"],
            images={c.name: arrays[f"images/{c.name}"] for c in self._config.cameras},
            states=arrays["states"],
            action_stamps_ns=arrays["action_stamps_ns"],
            actions=arrays["actions"],
            warnings=tuple(facts["warnings"]),
            unlabelled_ns=tuple((first, last) for first, last in facts["unlabelled_ns"]),
            actuation_delay_s=facts["actuation_delay_s"],
            take=take,
            advice=tuple(facts["advice"]),
            faults=tuple(facts["faults"]),
            camera_lags_s=facts["camera_lags_s"],
            goal=take_goal(take, try_annotations(path)[0], self._config),
        )
        return episode, TakeStatus(**facts["status"])

    def _decode(self, bag: Bag, signature: list[list[Any]]) -> None:
        entry = self._entry(bag.path)
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            with decode_bag(bag, self._config, self._folder) as (aligned, arrays):
                facts = {
                    "fingerprint": aligned.fingerprint,
                    "warnings": aligned.warnings,
                    "unlabelled_ns": aligned.unlabelled_ns,
                    "actuation_delay_s": aligned.actuation_delay_s,
                    "take": bag.take.model_dump(mode="json") if bag.take else None,
                    "advice": aligned.advice,
                    "faults": aligned.faults,
                    "camera_lags_s": aligned.camera_lags_s,
                    "signature": signature,
                    "origin": bag.take.origin if bag.take else "unknown",
                    "instruction": bag.take.instruction if bag.take else "",
                    "status": vars(TakeStatus.of(bag)),
                }
                write_npz(entry, facts, arrays)
            self._newest_s = entry.stat().st_mtime
        except OSError as error:
            raise CacheFailed(
                f"{self._folder}: cannot cache {bag.path}: {error.strerror}. "
                "Free some space, or set TFP_CACHE_DIR to another folder."
            ) from error

    def load(self, path: Path, check: Callable[[TakeStatus], None] = lambda _: None) -> Episode:
        """The bag's episode. `check` may raise to refuse the take before it is decoded."""
        signature = _signature(path)
        found = self._read(path, signature)
        if found is None:
            with Bag(path) as bag:
                check(TakeStatus.of(bag))
                self._decode(bag, signature)
            found = self._read(path, None)
            if found is None:
                raise CacheFailed(f"{self._folder}: was emptied while in use. Run this again.")
        else:
            with contextlib.suppress(OSError):  # a read-only cache is fine
                os.utime(self._entry(path))
        check(found[1])
        return found[0]

    def reopen(self, path: Path) -> Episode:
        """An episode that `load` gave before, without looking at the bag again."""
        found = self._read(path, None)
        return found[0] if found else self.load(path)

    def prune(self) -> None:
        """If anything was added, remove entries long unused, and what killed writers left."""
        if self._newest_s is None:
            return
        for file in self._folder.iterdir():
            with contextlib.suppress(OSError, KeyError):
                if self._newest_s - file.stat().st_mtime > _KEEP_DAYS[file.suffix] * 86400:
                    file.unlink()


class CacheFailed(TfpError):
    """The fault is the cache's, so no take should be skipped for it."""
