"""A config's times on random weights and random takes, which needs no download."""

from __future__ import annotations

from contextlib import closing
from pathlib import Path

import torch

from tfp_core.checkpoint import Checkpoint
from tfp_core.config import TaskConfig, load_config
from tfp_core.policy import Policy
from tfp_core.runner import Runner
from tfp_core.runtimes.pytorch import TorchRuntime
from tfp_training.bench.made_up import random_episodes
from tfp_training.bench.query import endless_queries
from tfp_training.bench.timing import Figures, medians_s
from tfp_training.bench.training import memory_figures, time_steps
from tfp_training.training.preparation import describe
from tfp_training.training.processes import make_accelerator
from tfp_training.training.trainer import Trainer

_STEPS = 5
_QUERIES = 20


def without_downloads(task: str) -> TaskConfig:
    is_pi05 = load_config(task).model.backbone.kind == "pi05"
    return load_config(
        task, ["model.backbone.base=null", "model.backbone.tokenizer=bytes"] * is_pi05
    )


def measure_random_weights(config: TaskConfig, device: str, threads: int) -> Figures:
    """Queries are in eager PyTorch, as pi0.5's always are."""
    episodes = random_episodes(config, count=2, duration_s=min(config.max_duration_s, 10))
    info = describe(config, episodes, [])
    accelerator = make_accelerator(config, cpu=device == "cpu")
    if accelerator.device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(accelerator.device)
    policy = Policy(info.config, info.statistics)
    checkpoint = Checkpoint(Path(config.name), info)
    vars(checkpoint)["policy"] = policy.eval()  # which saves writing gigabytes to read them back
    runner = Runner(checkpoint, runtime=TorchRuntime(checkpoint, device, threads))
    (query_s,) = medians_s(endless_queries(runner, episodes[0]), rounds=_QUERIES)
    with closing(Trainer(policy.train(), info, episodes, accelerator)) as trainer:
        time_steps(trainer, _STEPS)
        timed = time_steps(trainer, _STEPS)
    return {
        "query_ms": 1e3 * query_s,
        "training_step_ms": 1e3 * timed.total_s / _STEPS,
        "data_wait_fraction": timed.waited_s / timed.total_s,
        **memory_figures(trainer, accelerator.device),
    }
