"""Bags as episodes and data sets."""

from __future__ import annotations

import functools
import logging
from collections import OrderedDict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, overload

from tfp_core.bags import Bag, find_bags
from tfp_core.bags.annotations import current_outcome, read_annotations
from tfp_core.bags.streams import resolve_streams
from tfp_core.config import TaskConfig
from tfp_core.errors import TfpError, suggest
from tfp_core.sensing.images import decode_image, prepare_image
from tfp_core.sensing.joints import gather_joints
from tfp_core.sensing.observation import Observation
from tfp_core.sensing.stamps import cdr_stamp_ns
from tfp_training.data.cache import CacheFailed, EpisodeCache, Standing
from tfp_training.data.episode import Episode

INCLUDABLE = ("failed", "incomplete", "rollouts")

_KEPT_MAPPED = 256
_log = logging.getLogger(__name__)


class _Episodes(Sequence[Episode]):
    """Maps each episode when it is asked for. Pickles as paths, so workers share the cache."""

    def __init__(self, cache: EpisodeCache, paths: Sequence[Path]) -> None:
        self._cache, self._paths = cache, paths
        self._recent: OrderedDict[int, Episode] = OrderedDict()

    def __reduce__(self) -> tuple[Any, ...]:
        return _Episodes, (self._cache, self._paths)

    def __len__(self) -> int:
        return len(self._paths)

    @overload
    def __getitem__(self, index: int) -> Episode: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Episode]: ...
    def __getitem__(self, index: int | slice) -> Episode | Sequence[Episode]:
        if isinstance(index, slice):
            return _Episodes(self._cache, self._paths[index])
        episode = self._recent.pop(index, None) or self._cache.reopen(self._paths[index])
        self._recent[index] = episode
        if len(self._recent) > _KEPT_MAPPED:
            self._recent.popitem(last=False)
        return episode


@dataclass(frozen=True)
class Dataset:
    """Arrays are read-only and memory-mapped; holding an episode holds no file open."""

    episodes: Sequence[Episode]
    skipped: list[tuple[Path, str]]


def load_episode(path: str | Path, config: TaskConfig) -> Episode:
    """One bag, whatever its outcome, through the cache."""
    return EpisodeCache(config).load(Path(path))


def check_include(include: Collection[str]) -> None:
    for kind in include:
        if kind not in INCLUDABLE:
            raise TfpError(f"Cannot include '{kind}'. {suggest(kind, INCLUDABLE)}")


def refuse_unwanted(path: Path, include: Collection[str], standing: Standing) -> None:
    """Raise the reason if the take is of a kind that is left out unless included."""
    outcome = current_outcome(standing.outcome, read_annotations(path))
    for kind, applies, reason in (
        ("incomplete", bool(standing.damage), "; ".join(standing.damage)),
        ("rollouts", standing.source == "policy", "it is a policy rollout"),
        ("failed", outcome == "failure", "it is marked as a failure"),
    ):
        if applies and kind not in include:
            raise TfpError(f"{reason} (include '{kind}' to use it)")


def load_dataset(
    paths: Iterable[str | Path] | str | Path,
    config: TaskConfig,
    include: Collection[str] = (),
    progress: Callable[[int, int], None] | None = None,
) -> Dataset:
    """Every usable take under `paths`. Logs each skipped take, and each episode's warnings.

    `include` admits takes that are left out by default; see `INCLUDABLE`. `progress` is told how
    many bags are done, and of how many. It is an error if no take is usable.
    """
    check_include(include)
    bags, cache = find_bags(paths), EpisodeCache(config)
    usable, skipped, first_with = [], [], dict[str, Path]()
    for done, path in enumerate(bags, start=1):
        try:
            episode = cache.load(path, functools.partial(refuse_unwanted, path, include))
        except CacheFailed:
            raise
        except TfpError as error:
            skipped.append((path, str(error).removeprefix(f"{path}: ")))
        else:
            usable.append(path)
            for warning in episode.warnings:
                _log.warning("%s: %s", path, warning)
            if (twin := first_with.setdefault(episode.fingerprint, path)) != path:
                _log.warning("%s: is a copy of %s", path, twin)
        if progress:
            progress(done, len(bags))
    cache.prune()
    if not usable:
        reasons = "".join(f"\n  {path}: {reason}" for path, reason in skipped)
        raise TfpError(f"No usable take among {len(bags)}:{reasons}")
    for path, reason in skipped:
        _log.warning("Skipped %s: %s", path, reason)
    return Dataset(_Episodes(cache, usable), skipped)


def observations_at(
    path: str | Path, config: TaskConfig, stamps: Sequence[Mapping[str, int]]
) -> list[Observation]:
    """Observations from exactly the messages with these stamps, as `memory_state` lists them.

    Each mapping has a stamp for every observation topic, by the config's or the bag's name.
    """
    with Bag(path) as bag:
        streams = resolve_streams(bag, config, with_actions=False)
        topics = (*streams.cameras.values(), *streams.states)
        cameras = dict(zip(topics, config.cameras, strict=False))
        in_bag = dict(zip(config.observation_topics, topics, strict=True))
        queries = []
        for query in stamps:
            named = {in_bag.get(t.lstrip("/")) or bag.resolve(t): int(s) for t, s in query.items()}
            if lacking := [topic for topic in topics if topic not in named]:
                raise TfpError(f"{bag.path}: no stamp was given for {', '.join(lacking)}.")
            queries.append(named)
        pending = {(topic, query[topic]) for query in queries for topic in topics}
        found: dict[tuple[str, int], Any] = {}
        for raw in bag.messages(topics):
            # The first message with a stamp is the one that the live node admitted.
            if (key := (raw.topic, cdr_stamp_ns(raw.data))) in pending:
                pending.remove(key)
                found[key] = bag.decode(raw)
                if raw.topic in cameras:
                    found[key] = prepare_image(decode_image(found[key]), cameras[raw.topic])
        if pending:
            topic, stamp = min(pending)
            raise TfpError(
                f"{bag.path}: {topic}: has no message stamped {stamp} ns ({len(pending)} of those "
                "asked for are missing). The recorder started late or lost messages."
            )
    return [
        Observation(
            query[topics[0]],
            {camera.name: found[topic, query[topic]] for topic, camera in cameras.items()},
            gather_joints(streams.joints, {t: found[t, query[t]] for t in streams.states}),
        )
        for query in queries
    ]
