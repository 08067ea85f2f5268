"""Bags as episodes and data sets."""

from __future__ import annotations

import contextlib
import functools
import logging
from bisect import bisect_right
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any, overload

from tfp_core.bags import Bag, find_bags
from tfp_core.bags.annotations import DISCARDED, current_outcome, read_annotations
from tfp_core.bags.asked import goal_problem
from tfp_core.bags.streams import resolve_streams
from tfp_core.bags.video import messages_with_pictures
from tfp_core.config import TaskConfig
from tfp_core.errors import TfpError, suggest
from tfp_core.sensing.images import decode_image, prepare_image
from tfp_core.sensing.joints import gather_joints, joint_positions
from tfp_core.sensing.observation import Observation
from tfp_core.sensing.stamps import SILENCE_LIMIT_S, capture_ns, cdr_stamp_ns, to_ns
from tfp_training.data.cache import CacheFailed, EpisodeCache, TakeStatus
from tfp_training.data.episode import Episode
from tfp_training.data.vetting import unfit_takes

INCLUDABLE = ("failed", "incomplete", "rollouts", "other_tasks", "redo")

_MOST_NAMED = 5
_MOST_MERGED = 500  # messages
_KEPT_MAPPED = 256
_log = logging.getLogger(__name__)


class _Episodes(Sequence[Episode]):
    """Maps each episode when it is asked for. Pickles as paths, so workers share the cache."""

    def __init__(self, cache: EpisodeCache, paths: Sequence[Path]) -> None:
        self._cache = cache
        self._paths = paths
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


def refuse_unwanted(path: Path, include: Collection[str], status: TakeStatus) -> None:
    """Raise the reason if the take is of a kind that is left out unless included."""
    annotations = read_annotations(path)
    if annotations and annotations.discarded:
        raise TfpError(f"{DISCARDED} (`tfp review` brings it back)")
    outcome = current_outcome(status.outcome, annotations)
    for kind, applies, reason in (
        ("incomplete", bool(status.damage), "; ".join(status.damage)),
        ("rollouts", status.source == "policy" and not status.corrected, "it is a policy rollout"),
        ("failed", outcome == "failure", "it is marked as a failure"),
    ):
        if applies and kind not in include:
            raise TfpError(f"{reason} (include '{kind}' to use it)")


def _log_warnings(paths: Sequence[Path], episodes: Sequence[Episode]) -> None:
    """Once for all the takes that have the same one."""
    having: dict[str, list[Path]] = defaultdict(list)
    first_with: dict[str, Path] = {}
    for path, episode in zip(paths, episodes, strict=True):
        for warning in (*episode.warnings, *episode.advice):
            having[warning].append(path)
        if (twin := first_with.setdefault(episode.fingerprint, path)) != path:
            having[f"is a copy of {twin}"].append(path)
    for warning, (first, *others) in having.items():
        names = ", ".join(path.name for path in others[:_MOST_NAMED])
        names += f" and {len(others) - _MOST_NAMED} more" * (len(others) > _MOST_NAMED)
        _log.warning("%s: %s%s", first, warning, f" (also in {names})" * bool(others))


def load_dataset(
    paths: Iterable[str | Path] | str | Path,
    config: TaskConfig,
    include: Collection[str] = (),
    progress: Callable[[int, int], None] | None = None,
    *,
    vet: bool = False,
) -> Dataset:
    """Every usable take under `paths`. Logs each skipped take, and each episode's warnings.

    `include` admits takes that are left out by default; see `INCLUDABLE`. `progress` is told how
    many bags are done, and of how many. With `vet`, as in `tfp train`, takes of another task and
    those to redo are left out too. It is an error if no take is usable.
    """
    check_include(include)
    bags = find_bags(paths)
    cache = EpisodeCache(config)
    usable = []
    refused: dict[Path, str] = {}
    for done, path in enumerate(bags, start=1):
        try:
            episode = cache.load(path, functools.partial(refuse_unwanted, path, include))
            if problem := goal_problem(episode.goal, episode.take, config):
                raise TfpError(problem)
        except CacheFailed:
            raise
        except TfpError as error:
            refused[path] = str(error).removeprefix(f"{path}: ")
        else:
            usable.append(path)
        if progress:
            progress(done, len(bags))
    cache.prune()
    if vet:
        refused |= unfit_takes(_Episodes(cache, usable), config, include)
        usable = [path for path in usable if path not in refused]
    skipped = [(path, refused[path]) for path in bags if path in refused]
    if not usable:
        reasons = "".join(f"\n  {path}: {reason}" for path, reason in skipped)
        raise TfpError(f"No usable take among {len(bags)}:{reasons}")
    _log_warnings(usable, _Episodes(cache, usable))
    for path, reason in skipped:
        _log.warning("Skipped %s: %s", path, reason)
    return Dataset(_Episodes(cache, usable), skipped)


def _merged_states(
    joints: Sequence[str], topic: str, history: Sequence[tuple[int, Any]], stamp_ns: int
) -> Any:
    """Each joint's latest position on a topic that several publishers may share."""
    found: dict[str, float] = {}
    stop = bisect_right(history, stamp_ns, key=lambda entry: entry[0])
    for at_ns, message in reversed(history[max(stop - _MOST_MERGED, 0) : stop]):
        if stamp_ns - at_ns <= to_ns(SILENCE_LIMIT_S) and len(found) < len(joints):
            found = joint_positions(joints, topic, message) | found
    return SimpleNamespace(name=list(found), position=list(found.values()))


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
        histories: dict[str, list[tuple[int, Any]]] = {topic: [] for topic in streams.states}
        for raw in messages_with_pictures(bag, topics):
            key = raw.topic, cdr_stamp_ns(raw.data)
            if raw.topic in histories:
                with contextlib.suppress(TfpError):
                    histories[raw.topic].append((key[1], bag.decode(raw)))
                    pending.discard(key)
            elif key in pending:
                pending.remove(key)
                camera = cameras[raw.topic]
                found[key] = prepare_image(decode_image(bag.decode(raw), camera.bits), camera)
        if pending:
            topic, stamp = min(pending)
            raise TfpError(
                f"{bag.path}: {topic}: has no message stamped {stamp} ns ({len(pending)} of those "
                "asked for are missing). The recorder started late or lost messages."
            )
    # The first message with a stamp is the one that the live node admitted, so it goes last.
    histories = {t: sorted(own, key=lambda e: -e[0])[::-1] for t, own in histories.items()}
    return [
        Observation(
            capture_ns(query[topics[0]], config.cameras[0].stamp_offset_s),
            {camera.name: found[topic, query[topic]] for topic, camera in cameras.items()},
            gather_joints(
                streams.joints,
                {t: _merged_states(streams.joints, t, h, query[t]) for t, h in histories.items()},
            ),
        )
        for query in queries
    ]
