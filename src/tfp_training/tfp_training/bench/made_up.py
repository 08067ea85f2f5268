"""Random takes and random weights, for measurements that do not care what is learnt."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import torch

from tfp_core.checkpoint import Checkpoint, load_checkpoint, save_checkpoint
from tfp_core.config import TaskConfig
from tfp_core.config.goals import draw_goal
from tfp_core.policy import Policy
from tfp_core.sensing.stamps import to_ns
from tfp_training.data.episode import Episode
from tfp_training.training.preparation import describe

_FRAME_PERIOD_S = 0.05
_STIR = 0.05


def random_episodes(config: TaskConfig, count: int, duration_s: float) -> list[Episode]:
    """Each is a little shorter than the one before, and has other words."""
    episodes = []
    for number in range(count):
        rng = np.random.default_rng(number)
        frames = round(duration_s / _FRAME_PERIOD_S) - 3 * number
        stamps_ns = (1 + np.arange(frames)) * to_ns(_FRAME_PERIOD_S)
        joints = rng.standard_normal((frames, len(config.robot.joints)), np.float32).cumsum(0)
        images = {
            camera.name: rng.integers(256, size=(frames, *camera.size[::-1], 3), dtype=np.uint8)
            for camera in config.cameras
        }
        name = f"random {number} of {duration_s} s"
        episodes.append(
            Episode(
                path=Path(name),
                fingerprint=name,
                origin="simulated",
                instruction="Wait" + ", wait" * number,
                stamps_ns=stamps_ns,
                images=images,
                states=joints,
                action_stamps_ns=stamps_ns,
                actions=joints,
                goal=draw_goal(config.goals, number),
            )
        )
    return episodes


def random_checkpoint(folder: Path, config: TaskConfig, episodes: list[Episode]) -> Checkpoint:
    """Even the layers that start at zero are random, so every input and gradient matters."""
    info = describe(config, episodes, [])
    torch.manual_seed(0)
    weights = Policy(info.config, info.statistics).stored_weights()
    save_checkpoint(folder, info, {k: v + _STIR * torch.randn_like(v) for k, v in weights.items()})
    return load_checkpoint(folder)
