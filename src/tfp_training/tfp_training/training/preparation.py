"""What a run learns from its data before the first step: the split, statistics and time scales."""

from __future__ import annotations

import logging
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np
from numpy.typing import NDArray

from tfp_core.checkpoint import CheckpointInfo, Statistics
from tfp_core.checkpoint.info import Origin
from tfp_core.config import TaskConfig
from tfp_core.config.goals import check_goal
from tfp_core.errors import TfpError
from tfp_core.sensing.intervals import FIRST_INTERVAL_S
from tfp_training.data.episode import Episode
from tfp_training.training.histories import Purpose, nominal_history
from tfp_training.training.labels import chunk_labels
from tfp_training.training.waits import waits_of

# A joint that never moved would otherwise have its sensor noise magnified without bound.
MIN_SCALE = 0.01
MOST_FRAMES_WHOLE = 1000  # a history that would encode more is cut into segments
SEGMENT_LENGTH = 512

_SLOWEST_OVER_HOLD = 4  # so slow a channel rises almost evenly, as a linear countdown needs
_GOAL_MARGIN = 0.05  # of the span of the takes' values; drawn ones never quite reach their bounds

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Subset(Sequence[Episode]):
    """Episodes by index, so that a data set which opens them on demand keeps doing so."""

    episodes: Sequence[Episode]
    indices: Sequence[int]

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, index: int) -> Episode:  # type: ignore[override]
        return self.episodes[self.indices[index]]


def split(
    episodes: Sequence[Episode], config: TaskConfig, hold_out: Collection[str] = ()
) -> tuple[Sequence[Episode], Sequence[Episode]]:
    """Training and validation episodes. Copies of one take never fall on both sides.

    `hold_out` names the validation episodes by fingerprint, in place of a random share.
    """
    fingerprints = [episode.fingerprint for episode in episodes]
    takes = sorted(set(fingerprints))
    np.random.default_rng([config.training.seed, Purpose.SPLIT]).shuffle(takes)
    fraction = config.training.validation_fraction
    count = min(max(round(fraction * len(takes)), int(fraction > 0)), len(takes) - 1)
    held_out = set(hold_out or takes[:count])
    if held_out.issuperset(takes):
        raise TfpError("Every take is held out, which leaves none to train on. Hold out fewer.")
    order = sorted(range(len(fingerprints)), key=fingerprints.__getitem__)
    return (
        _Subset(episodes, [index for index in order if fingerprints[index] not in held_out]),
        _Subset(episodes, [index for index in order if fingerprints[index] in held_out]),
    )


def _mean_and_scale(
    arrays: Iterable[NDArray[np.float32]],
) -> tuple[tuple[float, ...], tuple[float, ...]]:
    count = 0
    total = np.zeros(1)
    squares = np.zeros(1)
    for array in arrays:
        values = array.astype(np.float64)
        count += len(values)
        total = total + values.sum(0)
        squares = squares + np.square(values).sum(0)
    mean = total / count
    scale = np.sqrt(np.maximum(squares / count - mean**2, MIN_SCALE**2))
    return tuple(mean.tolist()), tuple(scale.tolist())


def _predicted(episode: Episode, config: TaskConfig) -> NDArray[np.float32]:
    """The values that the network learns to give for an episode: (any, joints)."""
    if not config.model.relative_actions:
        return episode.actions
    offsets, labelled = chunk_labels(episode, nominal_history(episode, config).frames, config)
    return offsets[labelled]


def _statistics(episodes: Sequence[Episode], config: TaskConfig) -> Statistics:
    state_mean, state_scale = _mean_and_scale(episode.states for episode in episodes)
    action_mean, action_scale = _mean_and_scale(_predicted(e, config) for e in episodes)
    return Statistics(
        state_mean=state_mean,
        state_scale=state_scale,
        action_mean=action_mean,
        action_scale=action_scale,
    )


def _origin(origins: set[str]) -> Origin:
    return cast(Origin, next(iter(origins))) if len(origins) == 1 else "mixed"


def _with_time_scales(config: TaskConfig, shortest_s: float, longest_s: float) -> TaskConfig:
    memory = config.model.memory
    bounds = {
        "tau_min_s": memory.tau_min_s or shortest_s,
        "tau_max_s": memory.tau_max_s or longest_s,
    }
    model = config.model.model_copy(update={"memory": memory.model_copy(update=bounds)})
    return config.model_copy(update={"model": model})


def _with_completed_backbone(config: TaskConfig, parent: TaskConfig | None) -> TaskConfig:
    backbone = config.model.backbone.completed(parent.model.backbone if parent else None)
    model = config.model.model_copy(update={"backbone": backbone})
    return config.model_copy(update={"model": model})


def with_recorded_lag(config: TaskConfig, episodes: Sequence[Episode]) -> TaskConfig:
    """Unless the config gives `action_lag_s`, take the delay that the arm's driver reported."""
    given = "action_lag_s" in config.training.model_fields_set
    if given or config.robot.action_source != "commands":
        return config
    delays_s = [e.actuation_delay_s for e in episodes if e.actuation_delay_s is not None]
    if not delays_s:
        return config
    training = config.training.model_copy(update={"action_lag_s": float(np.median(delays_s))})
    return config.model_copy(update={"training": training})


def _encoded_frames(episode: Episode, config: TaskConfig) -> int:
    looks = waits_of(episode, config).looks[nominal_history(episode, config).frames]
    return int((looks < 0).sum()) + len(np.unique(looks[looks >= 0]))


def _with_segments(config: TaskConfig, episodes: Sequence[Episode]) -> TaskConfig:
    """Unless the config says otherwise, cut histories whose pictures would fill the memory."""
    if "segment_length" in config.training.model_fields_set or config.model.backbone.large:
        return config
    frames = max(_encoded_frames(episode, config) for episode in episodes)
    if frames <= MOST_FRAMES_WHOLE:
        return config
    _log.warning(
        "The longest take has %d frames to encode, so training goes in segments of %d queries "
        "(training.segment_length; null keeps takes whole). The memory runs on through them, but "
        "learns less of what lies further back.%s",
        frames,
        SEGMENT_LENGTH,
        "" if config.training.waits else " If the takes mostly wait, set training.waits={}.",
    )
    training = config.training.model_copy(update={"segment_length": SEGMENT_LENGTH})
    return config.model_copy(update={"training": training})


def _check_holds_are_found(config: TaskConfig, episodes: Sequence[Episode]) -> None:
    if not config.model.countdown:
        return
    lacking = [episode.path for episode in episodes if not waits_of(episode, config).holds_ns]
    if len(lacking) == len(episodes):
        raise TfpError(
            "model.countdown learns from holds in which the arm stands still, but no take's "
            "commands pause for each of holds_s. Set model.countdown=false."
        )
    if lacking:
        _log.warning(
            "%d takes, such as %s, do not pause for each hold, and teach the countdown nothing.",
            len(lacking),
            lacking[0],
        )


def _trained_goals(
    config: TaskConfig, episodes: Sequence[Episode], parent: CheckpointInfo | None
) -> dict[str, tuple[float, float]]:
    """The part of each declared range that the takes cover."""
    covered = {}
    for name, (lowest, highest) in config.goals.items():
        values = [episode.goal[name] for episode in episodes]
        margin = _GOAL_MARGIN * (max(values) - min(values))
        ends = [float(f"{min(values) - margin:.6g}"), float(f"{max(values) + margin:.6g}"), *values]
        ends += parent.goal_ranges[name] if parent else ()
        covered[name] = max(min(ends), lowest), min(max(ends), highest)
        if covered[name] != (lowest, highest):
            _log.warning(
                "The takes cover %s from %g to %g only, so the policy will refuse other values.",
                name,
                *covered[name],
            )
    return covered


def _check_parent_fits(config: TaskConfig, parent: TaskConfig) -> None:
    pairs = {
        "robot.joints": (config.robot.joints, parent.robot.joints),
        "the cameras' names and sizes": tuple(
            [(camera.name, camera.size) for camera in c.cameras] for c in (config, parent)
        ),
        # The ensemble is no part of the network.
        "model": tuple(c.model.model_copy(update={"ensemble_s": 0}) for c in (config, parent)),
        "goals": (list(config.goals.items()), list(parent.goals.items())),
        "the longest of holds_s, with model.countdown,": tuple(
            max(c.holds_for()) if c.model.countdown else None for c in (config, parent)
        ),
    }
    for what, (ours, theirs) in pairs.items():
        if ours != theirs:
            raise TfpError(
                f"Cannot fine-tune: {what} must be the same as in the starting checkpoint, "
                f"which has {theirs}; this config has {ours}."
            )


def describe(
    config: TaskConfig,
    training: Sequence[Episode],
    validation: Sequence[Episode],
    command: str = "",
    parent: CheckpointInfo | None = None,
) -> CheckpointInfo:
    """The checkpoint's description. Fine-tuning keeps the scales that `parent`'s weights assume."""
    for episode in (*training, *validation) if config.goals else ():
        goal = {name: value for name, value in episode.goal.items() if name in config.goals}
        try:
            check_goal(goal, config.goals, f"the task '{config.name}'", whole=True)
        except TfpError as error:
            raise TfpError(f"{episode.path}: {error}") from None
    _check_holds_are_found(config, training)
    config = _with_segments(with_recorded_lag(config, training), training)
    config = _with_completed_backbone(config, parent.config if parent else None)
    intervals_s = np.concatenate([nominal_history(e, config).dt_s[1:] for e in training])
    if not len(intervals_s):
        raise TfpError(
            "Every training episode is shorter than one query period. Record longer ones."
        )
    drawn_s = config.training.cadence_s or ()
    seen_s = [intervals_s.min(), intervals_s.max(), FIRST_INTERVAL_S, *drawn_s]
    origins = {episode.origin for episode in training}
    trained_on = {episode.fingerprint for episode in training}
    if parent is None:
        longest_s = max(episode.duration_s for episode in training)
        if config.model.countdown:
            longest_s = max(longest_s, _SLOWEST_OVER_HOLD * max(config.holds_for()))
        config = _with_time_scales(config, float(np.median(intervals_s)), longest_s)
    else:
        memory = parent.config.model.memory
        if memory.tau_min_s and memory.tau_max_s:
            config = _with_time_scales(config, memory.tau_min_s, memory.tau_max_s)
        _check_parent_fits(config, parent.config)
        origins.add(parent.origin)
        trained_on.update(parent.trained_on)
    return CheckpointInfo(
        config=config,
        statistics=parent.statistics if parent else _statistics(training, config),
        cadence_s=(float(min(seen_s)), float(max(seen_s))),
        origin=_origin(origins),
        trained_on=tuple(sorted(trained_on)),
        held_out=tuple(sorted({episode.fingerprint for episode in validation} - trained_on)),
        command=command,
        trained_goals=_trained_goals(config, training, parent),
    )
