"""The trainer's memory estimate for the full-size pi0.5, from tensors that have only shapes.

python benchmarks/pi05_memory.py
"""

from __future__ import annotations

from contextlib import nullcontext
from unittest.mock import patch

import numpy as np
import torch
from torch._subclasses.fake_tensor import FakeTensorMode

from tfp_core.config import TaskConfig
from tfp_core.policy import Policy, make_backbone
from tfp_training.bench.made_up import random_episodes
from tfp_training.bench.random_weights import without_downloads
from tfp_training.training.footprint import Footprint
from tfp_training.training.loss import HistoryLoss
from tfp_training.training.preparation import describe
from tfp_training.training.steps import Steps

PLAIN = {"shard": False, "activation_checkpointing": False, "episodes_per_pass": None}


def footprint(config: TaskConfig) -> Footprint:
    episodes = random_episodes(config, count=2, duration_s=10)
    info = describe(config, episodes, [])
    with torch.device("meta"):
        backbone = make_backbone(info.config)
    with patch("tfp_core.policy.make_backbone", lambda _: backbone):
        policy = Policy(info.config, info.statistics)
    width = len(config.cameras) * config.model.backbone.sizes.language_width
    frozen = config.model.backbone.freeze_vision_language
    pooled = (lambda episode: np.zeros((len(episode), width), np.float32)) if frozen else None
    with (
        FakeTensorMode(allow_non_fake_inputs=True),
        torch.autocast("cpu", torch.bfloat16, cache_enabled=False),
        patch("torch.random.fork_rng", lambda *_, **__: nullcontext()),
    ):
        for module in policy.modules():
            for name, old in list(module.named_parameters(recurse=False)):
                fake = torch.empty(old.shape, dtype=old.dtype)
                setattr(module, name, torch.nn.Parameter(fake, old.requires_grad))
            for name, old in list(module.named_buffers(recurse=False)):
                setattr(module, name, torch.empty(old.shape, dtype=old.dtype))
        steps = Steps(episodes, info, range(1), pooled=pooled)
        weights = Footprint.of_weights(policy)
        return weights.with_activations(HistoryLoss(policy), steps, torch.device("cpu"))


def main() -> None:
    print("config, GPUs, settings, GB of weights and optimiser, GB of activations")
    for name in ("pi05_tea_steeping", "pi05_libero"):
        config = without_downloads(name)
        found = footprint(config)
        for gpus in (1, 2, 4, 8):
            for label, changes in (
                ("plain", PLAIN),
                ("as shipped", {}),
                ("episodes_per_pass=1", {"episodes_per_pass": 1}),
            ):
                recipe = config.training.model_copy(update=changes)
                weights, activations = found.weights(recipe, gpus), found.activations(recipe, gpus)
                print(f"{name}, {gpus}, {label}, {weights / 1e9:.1f}, {activations / 1e9:.1f}")


if __name__ == "__main__":
    main()
