"""The CPU time of a query and of a training step, with and without each piece of tuning.

    python benchmarks/cpu_time.py BAGS [CHECKPOINT]

CPU time leaves out the waits for a core, so it can be measured on a busy machine. The variants take
turns on one thread, so that all of them meet the same conditions.
"""

import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from types import MethodType
from unittest.mock import patch

import numpy as np
import torch

from tfp_core.allocator import reuse_large_buffers
from tfp_core.backbones.diffusion.backbone import DiffusionBackbone
from tfp_core.checkpoint import Checkpoint, load_checkpoint
from tfp_core.config import TaskConfig
from tfp_core.memory import Memory
from tfp_core.policy import Policy
from tfp_core.runner import Runner
from tfp_core.runtimes import onnx, onnx_export
from tfp_training.bench.query import endless_queries
from tfp_training.data.episode import Episode
from tfp_training.data.loading import load_dataset
from tfp_training.training.preparation import describe
from tfp_training.training.processes import make_accelerator
from tfp_training.training.trainer import Trainer

Work = Callable[[], object]

ROUNDS = 8
RIVALS = ("none", "history", "gru_dt", "s4d_dt", "ltc_dt")


def compare(title: str, variants: dict[str, Work], calls: int) -> None:
    times_ms: dict[str, list[float]] = {name: [] for name in variants}
    for _ in range(1 + ROUNDS):  # the first round warms up
        for name, work in variants.items():
            began_s = time.process_time()
            for _ in range(calls):
                work()
            times_ms[name].append(1e3 * (time.process_time() - began_s) / calls)
    print(f"{title}: median and quartiles, in ms")
    for name, taken_ms in times_ms.items():
        median, low, high = np.percentile(taken_ms[1:], [50, 25, 75])
        print(f"  {name:<36}{median:8.4g}   {low:.4g} to {high:.4g}", flush=True)


def queries(checkpoint: Checkpoint, episode: Episode) -> dict[str, Work]:
    with (
        patch.object(DiffusionBackbone, "for_export", lambda backbone: backbone),
        patch.object(onnx, "_export", onnx_export.trace),  # which keeps it out of the cache
    ):
        plain = Runner(checkpoint, runtime="onnx")
    runners = {
        "ONNX Runtime": Runner(checkpoint, runtime="onnx"),
        "without the rearranged denoiser": plain,
        "eager PyTorch": Runner(checkpoint, runtime="torch"),
    }
    return {name: endless_queries(runner, episode) for name, runner in runners.items()}


def training_step(
    config: TaskConfig,
    episodes: Sequence[Episode],
    kind: str = "tfp",
    scan: bool = True,
    kernel: bool = True,
) -> Work:
    memory = config.model.memory.model_copy(update={"kind": kind})
    model = config.model.model_copy(update={"memory": memory})
    info = describe(config.model_copy(update={"model": model}), episodes, [])
    policy = Policy(info.config, info.statistics)
    if not scan:
        policy.memory._unroll = MethodType(Memory._unroll, policy.memory)
    for encoder in policy.backbone.encoders:
        encoder.use_kernel = kernel
    trainer = Trainer(policy, info, episodes, make_accelerator(config, cpu=True))
    return lambda: trainer.learn(trainer.next_batch())


def main(bags: str, name: str = "tea_steeping_plain") -> None:
    torch.set_num_threads(1)
    reuse_large_buffers()
    checkpoint = load_checkpoint(name)
    config = checkpoint.info.config
    episodes = load_dataset(Path(bags), config).episodes
    compare("A query", queries(checkpoint, episodes[0]), calls=100)
    steps = {
        "tfp": training_step(config, episodes),
        "without the scan": training_step(config, episodes, scan=False),
        "without the convolution kernel": training_step(config, episodes, kernel=False),
        **{kind: training_step(config, episodes, kind) for kind in RIVALS},
    }
    compare("A training step", steps, calls=3)


if __name__ == "__main__":
    main(*sys.argv[1:])
