"""The training step against the machine's peak, and the cache against decoding."""

from __future__ import annotations

import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

from tfp_core.backbones.diffusion.tuning.encoder import TunedImageEncoder
from tfp_core.bags import Bag
from tfp_core.config import TaskConfig
from tfp_core.policy import Policy
from tfp_training.bench.timing import Figures, medians_s, seconds
from tfp_training.data.decoding import decode_bag
from tfp_training.data.episode import Episode
from tfp_training.data.loading import load_episode
from tfp_training.training.preparation import describe
from tfp_training.training.run import make_accelerator
from tfp_training.training.trainer import Trainer

_STEPS = 20
_WARM_UP_STEPS = 10  # batches vary in size, so the heap takes a few to stop growing


def measure_training(config: TaskConfig, episodes: Sequence[Episode], device: str) -> Figures:
    info = describe(config, episodes, [])
    accelerator = make_accelerator(config, cpu=device == "cpu")
    policy = Policy(info.config, info.statistics)
    trainer = Trainer(policy, info, episodes, accelerator)
    size = 1024 if device == "cpu" else 8192
    matrix = torch.randn(size, size, device=accelerator.device)
    for _ in range(_WARM_UP_STEPS):
        trainer.learn(trainer.next_batch())

    batches = []
    products_s = []
    waited_s = 0.0
    learned_s = 0.0
    for _ in range(_STEPS):
        began = time.perf_counter()
        batches.append(trainer.next_batch())
        waited_s += time.perf_counter() - began
        learned_s += seconds(partial(trainer.learn, batches[-1]))
        products_s.append(seconds(lambda: float((matrix @ matrix)[0, 0])))
    # Counting slows a step, so it has a pass of its own over the same batches. The counter sees
    # only PyTorch's own layers, which do the same sums as the kernel.
    for module in policy.modules():
        if isinstance(module, TunedImageEncoder):
            module.use_kernel = False
    with FlopCounterMode(display=False) as counter:
        for batch in batches:
            trainer.learn(batch)

    total_s = waited_s + learned_s
    recipe = config.training
    peak = 2 * size**3 / float(np.median(products_s))
    achieved = counter.get_total_flops() / total_s
    samples = _STEPS * recipe.episodes_per_step * recipe.queries_per_episode
    return {
        "training_step_ms": 1e3 * total_s / _STEPS,
        "training_samples_per_s": samples / total_s,
        "training_gflops": achieved / 1e9,
        "matmul_gflops": peak / 1e9,
        "training_peak_fraction": achieved / peak,
        "data_wait_fraction": waited_s / total_s,
    }


def measure_cache(config: TaskConfig, episode: Episode, scratch: Path) -> Figures:
    def decode() -> None:
        with Bag(episode.path) as bag, decode_bag(bag, config, scratch):
            pass

    def load() -> None:
        for frames in load_episode(episode.path, config).images.values():
            np.max(frames)  # reads every pixel, so that the cache gains nothing by being lazy

    decoded_s, cached_s = medians_s(decode, load, rounds=3)
    return {
        "decode_take_ms": 1e3 * decoded_s,
        "cached_take_ms": 1e3 * cached_s,
        "cached_load_speedup": decoded_s / cached_s,
    }
