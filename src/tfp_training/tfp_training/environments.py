"""Closed-loop episodes in any Gymnasium environment, through the ordinary runner."""

from __future__ import annotations

import importlib
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import gymnasium
import numpy as np

from tfp_core.config import EnvironmentConfig, TaskConfig
from tfp_core.errors import TfpError, suggest
from tfp_core.motion import Chunk
from tfp_core.runner import Runner
from tfp_core.sensing.images import prepare_image
from tfp_core.sensing.observation import Observation
from tfp_core.sensing.stamps import NS_PER_S, to_ns


@dataclass(frozen=True)
class Rollout:
    """How one episode went. `success` is None if the environment reports none."""

    seed: int
    score: float
    success: bool | None
    steps: int


def _import(module: str) -> None:
    try:
        importlib.import_module(module)
    except (ImportError, TypeError, ValueError) as error:
        raise TfpError(
            f"Cannot import {module} ({error}). Install the package that provides the "
            "environment. For a shipped task, that is the extra of the task's name."
        ) from error


def open_environment(
    settings: EnvironmentConfig, config: TaskConfig, modules: Sequence[str] = ()
) -> gymnasium.Env[Any, Any]:
    """Make the environment, once `modules` have registered theirs.

    A checkpoint may come from anyone, so it imports only a namespace that begins with `gym_`.
    """
    for module in modules:
        _import(module)
    namespace = settings.id.partition("/")[0]
    if settings.id not in gymnasium.registry and namespace.startswith("gym_"):
        _import(namespace)
    steps = settings.max_steps or math.ceil(round(config.max_duration_s / settings.step_s, 6))
    options: dict[str, Any] = {**settings.options, "max_episode_steps": steps}
    try:
        environment = gymnasium.make(settings.id, **options)
    except gymnasium.error.UnregisteredEnv as error:
        raise TfpError(f"{error} Name the module that registers it, with --import.") from error
    except (gymnasium.error.Error, TypeError, ValueError) as error:
        raise TfpError(f"Cannot make the environment {settings.id}: {error}") from error
    space, joints = environment.action_space, len(config.robot.joints)
    if not isinstance(space, gymnasium.spaces.Box) or space.shape != (joints,):
        environment.close()
        raise TfpError(f"{settings.id} takes {space}, but the policy commands {joints} joints.")
    return environment


def _part(seen: Any, key: str) -> np.ndarray:
    """The array at a key such as `pixels.top`. The empty key is the whole observation."""
    if isinstance(seen, Mapping):
        first, _, rest = (key, "", "") if key in seen else key.partition(".")
        if first not in seen:
            raise TfpError(f"The observation has no key '{first}'. {suggest(first, seen)}")
        return _part(seen[first], rest)
    if key:
        raise TfpError(
            f"The observation has an array where '{key}' was looked for. Check "
            "environment.options, or name the array itself with an empty key."
        )
    return np.asarray(seen)


def _observe(
    seen: Any, stamp_ns: int, settings: EnvironmentConfig, config: TaskConfig
) -> Observation:
    images = {}
    for camera in config.cameras:
        key = settings.cameras.get(camera.name, camera.name)
        picture = _part(seen, key)
        if picture.dtype != np.uint8 or picture.shape[2:] != (3,):
            raise TfpError(
                f"The observation's '{key}' is {picture.dtype} of shape {picture.shape}, but a "
                "camera needs uint8 of shape (height, width, 3)."
            )
        images[camera.name] = prepare_image(picture, camera)
    state = np.concatenate([_part(seen, key).ravel() for key in settings.state])
    if len(state) != len(config.robot.joints):
        raise TfpError(
            f"environment.state gives {len(state)} values for {len(config.robot.joints)} joints."
        )
    return Observation(stamp_ns, images, state.astype(np.float64))


def _action_at(chunk: Chunk, now_ns: int, space: Any) -> np.ndarray:
    times_ns = chunk.times_ns - now_ns
    action = np.array([np.interp(0, times_ns, joint) for joint in chunk.positions.T])
    return np.clip(action, space.low, space.high).astype(space.dtype)


def run_episode(
    environment: gymnasium.Env[Any, Any], settings: EnvironmentConfig, runner: Runner, seed: int
) -> Rollout:
    """One episode. The environment waits for each query, and follows its chunk until the next."""
    config, step_ns = runner.config, to_ns(settings.step_s)
    steps_per_query = max(1, round(config.observation.query_period_s / settings.step_s))
    # A chunk says when the arm should be somewhere, and the recorded commands came this earlier.
    lead_ns = to_ns(config.training.action_lag_s)
    seen, _ = environment.reset(seed=seed)
    if config.goals:
        raise TfpError("The task has goals, which a Gymnasium environment cannot be told of.")
    runner.reset()
    rewards: list[float] = []
    verdicts: list[bool] = []
    done = False
    while not done:
        now_ns = NS_PER_S + len(rewards) * step_ns
        if len(rewards) % steps_per_query == 0:
            chunk = runner.query(_observe(seen, now_ns, settings, config)).chunk
        action = _action_at(chunk, now_ns + lead_ns, environment.action_space)
        seen, reward, terminated, truncated, info = environment.step(action)
        rewards.append(float(reward))
        if settings.success in info:
            verdicts.append(bool(info[settings.success]))
        done = terminated or truncated
    scores = {"return": sum(rewards), "best_reward": max(rewards), "last_reward": rewards[-1]}
    return Rollout(seed, scores[settings.score], any(verdicts) if verdicts else None, len(rewards))


def run_episodes(
    environment: gymnasium.Env[Any, Any],
    settings: EnvironmentConfig,
    runner: Runner,
    trials: int,
    seed: int = 0,
) -> Iterator[Rollout]:
    """Episodes from the environment's seeds `settings.first_seed + seed` on."""
    first = settings.first_seed + seed
    for scene in range(first, first + trials):
        yield run_episode(environment, settings, runner, scene)
