"""The training step against the machine's peak and its batches, and the cache against decoding."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import psutil
import torch
from torch.utils.flop_counter import FlopCounterMode

from tfp_core.backbones.diffusion.tuning.encoder import TunedImageEncoder
from tfp_core.bags import Bag
from tfp_core.config import TaskConfig
from tfp_core.memory import blocks
from tfp_core.policy import Policy
from tfp_training.bench.synchronisations import synchronisations
from tfp_training.bench.timing import Figures, medians_s, seconds
from tfp_training.data.decoding import decode_bag
from tfp_training.data.episode import Episode
from tfp_training.data.loading import load_episode
from tfp_training.training.feed import Feed
from tfp_training.training.preparation import describe
from tfp_training.training.processes import make_accelerator
from tfp_training.training.soap import REFRESH_STEPS
from tfp_training.training.steps import Progress, StepBatches, Steps
from tfp_training.training.trainer import Trainer

_STEPS = REFRESH_STEPS  # so that exactly one of soap's dearer steps is among them
_WARM_UP_STEPS = 10  # batches vary in size, so the heap takes a few to stop growing
_BATCHES = 10 * _STEPS
_PRODUCTS = 10


class Timed(NamedTuple):
    """The sums over some steps."""

    batches: list[StepBatches]
    total_s: float
    waited_s: float  # for batches
    busy_s: float  # the training thread's CPU time


def time_steps(trainer: Trainer, count: int) -> Timed:
    """The clock stops when the device has finished the last step."""
    batches, losses, waited_s = [], [], 0.0
    began_s, busy_s = time.perf_counter(), time.thread_time()
    for _ in range(count):
        waited_s += seconds(lambda: batches.append(trainer.next_batch()))
        losses.append(trainer.learn(batches[-1]))
    trainer.read(losses)
    return Timed(batches, time.perf_counter() - began_s, waited_s, time.thread_time() - busy_s)


def memory_figures(trainer: Trainer, device: torch.device) -> Figures:
    figures = {
        "training_estimate_gb": trainer.footprint.total(trainer.info.config.training, 1) / 1e9
    }
    if device.type == "cuda":
        figures["training_peak_gb"] = torch.cuda.max_memory_allocated(device) / 1e9
    return figures


def _children_cpu_s() -> float:
    return sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children())


class _TimedSteps(Steps):
    """The steps that were timed, again and again, since batches differ severalfold in size."""

    def starting_at(self, *where: Any, **more: Any) -> Iterator[StepBatches]:
        while True:
            yield from islice(super().starting_at(*where, **more), _STEPS)


def _time_batches(steps: Steps, progress: Progress) -> tuple[float, float]:
    """With no model: the time from batch to batch of one worker process, and its CPU time."""
    timed = _TimedSteps(**vars(steps))
    with closing(Feed(timed, _WARM_UP_STEPS, progress, torch.device("cpu"), 1)) as feed:
        for _ in range(3 * _STEPS):  # until its buffers have stopped growing
            next(feed)
        began_s, busy_s = time.perf_counter(), _children_cpu_s()
        for _ in range(_BATCHES):
            next(feed)
        total_s, busy_s = time.perf_counter() - began_s, _children_cpu_s() - busy_s
    # If the worker has failed, which the feed reports, a thread made them.
    return total_s / _BATCHES, (busy_s if busy_s > 0 else total_s) / _BATCHES


def measure_training(config: TaskConfig, episodes: Sequence[Episode], device: str) -> Figures:
    info = describe(config, episodes, [])
    accelerator = make_accelerator(config, cpu=device == "cpu")
    place = accelerator.device
    if place.type == "cuda":
        torch.cuda.reset_peak_memory_stats(place)
    policy = Policy(info.config, info.statistics)
    with closing(Trainer(policy, info, episodes, accelerator)) as trainer:
        progress = time_steps(trainer, _WARM_UP_STEPS).batches[-1].progress
        memory = memory_figures(trainer, place)
        size = 1024 if device == "cpu" else 8192
        matrix = torch.randn(size, size, device=place)

        def products_s() -> list[float]:
            return [seconds(lambda: float((matrix @ matrix)[0, 0])) for _ in range(_PRODUCTS)]

        before_s = products_s()
        timed = time_steps(trainer, _STEPS)
        peak = 2 * size**3 / float(np.median(before_s + products_s()))

        # Counting slows a step, so it has a pass of its own. The counter sees only PyTorch's own
        # layers, which do the same sums as the kernel.
        for module in policy.modules():
            if isinstance(module, TunedImageEncoder):
                module.use_kernel = False
        with FlopCounterMode(display=False) as counter:
            for batches in timed.batches:
                trainer.learn(batches)
        with blocks.also_on_cpu():
            waits = [
                len(synchronisations(lambda: trainer.learn(trainer.next_batch()), place))
                for _ in range(3)
            ]
    batch_s, batch_cpu_s = _time_batches(trainer.steps, progress)

    recipe = config.training
    achieved = counter.get_total_flops() / timed.total_s
    samples = _STEPS * recipe.episodes_per_step * recipe.queries_per_episode
    step_s = (timed.busy_s if device == "cpu" else timed.total_s) / _STEPS
    return {
        "training_step_ms": 1e3 * timed.total_s / _STEPS,
        "training_samples_per_s": samples / timed.total_s,
        "training_gflops": achieved / 1e9,
        "matmul_gflops": peak / 1e9,
        "training_peak_fraction": achieved / peak,
        "data_wait_fraction": timed.waited_s / timed.total_s,
        "batches_per_s": 1 / batch_s,
        "batch_cpu_ms": 1e3 * batch_cpu_s,
        "batches_per_step": step_s / batch_cpu_s,
        "synchronisations_per_step": float(np.median(waits)),
        **memory,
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
