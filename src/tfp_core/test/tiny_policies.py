"""Small random policies for the made-up takes of sample_takes."""

import numpy as np
import torch

from sample_takes import SETTINGS, ns
from tfp_core.checkpoint import CheckpointInfo, Statistics, load_checkpoint, save_checkpoint
from tfp_core.config import TaskConfig
from tfp_core.policy import Policy
from tfp_core.sensing.observation import Observation

BACKBONE = {"conv_channels": [4, 8], "width": 16, "blocks": 1, "heads": 2, "feedforward": 32}
MEMORY = {"channels": 8, "tau_min_s": 0.1, "tau_max_s": 6.0}


def tiny_config(backbone=(), memory=(), **training):
    model = {"backbone": {**BACKBONE, **dict(backbone)}, "memory": {**MEMORY, **dict(memory)}}
    return TaskConfig.model_validate({**SETTINGS, "model": model, "training": training})


def random_checkpoint(path, config=None, origin="real"):
    """Every weight is random, the zero-initialised ones too, so every input has an effect."""
    config = config or tiny_config()
    statistics = Statistics(
        state_mean=(0.5, 0.0),
        state_scale=(0.4, 0.1),
        action_mean=(0.5, 0.0),
        action_scale=(0.4, 0.1),
    )
    info = CheckpointInfo(
        config=config, statistics=statistics, cadence_s=(0.05, 0.4), origin=origin
    )
    torch.manual_seed(0)
    weights = Policy(config, statistics).stored_weights()
    save_checkpoint(path, info, {k: v + 0.1 * torch.randn_like(v) for k, v in weights.items()})
    return load_checkpoint(path)


def observations(times_s):
    for index, time_s in enumerate(times_s):
        ramp = np.arange(24 * 32 * 3).reshape(24, 32, 3) * (index + 1)
        images = {"static": (ramp % 251).astype(np.uint8), "wrist": (ramp % 83).astype(np.uint8)}
        yield Observation(ns(time_s), images, np.array([np.sin(index), 0.02], np.float32))
