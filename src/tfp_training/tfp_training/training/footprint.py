"""How much memory a run will need on each device, and which settings would make it fit."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import torch
from torch import Tensor

from tfp_core.config import TrainingConfig
from tfp_core.errors import TfpError
from tfp_core.policy import Policy
from tfp_training.training.activations import Activations, measure_activations
from tfp_training.training.batches import make_batch
from tfp_training.training.loss import HistoryLoss
from tfp_training.training.sharding import why_not_sharded
from tfp_training.training.steps import Steps

_COPIES = 5  # of a trained weight: itself, its gradient, two moments and its average
_SAMPLED_HISTORIES = 32
_USABLE = 0.9  # of the free memory; the rest goes to fragmentation and libraries' workspaces
_MOST_PROCESSES = 64

_log = logging.getLogger(__name__)


def _bytes(weights: Iterable[Tensor], trained: bool = True) -> int:
    return sum(weight.nbytes for weight in weights if weight.requires_grad == trained)


def gigabytes(count: float) -> str:
    return f"{count / 1e9:.1f} GB" if count >= 1e9 else f"{count / 1e6:.0f} MB"


def free_memory(device: torch.device, local_processes: int, policy: Policy) -> int | None:
    """The bytes that this process can have for `policy` and its training, if the device says."""
    held = sum(weight.nbytes for weight in policy.parameters() if weight.device.type == device.type)
    if device.type == "cuda":
        idle = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + idle + held
    if device.type != "cpu":
        return None
    free = int(psutil.virtual_memory().available)
    with suppress(OSError, ValueError):  # a container's limit, which is "max" if there is none
        free = min(free, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return free // local_processes + held


@dataclass(frozen=True)
class Footprint:
    """All in bytes. A pass over more histories keeps more activations in proportion."""

    frozen: int
    trained: int
    layers: tuple[int, ...]  # the trained weights of each
    one_history: Activations = Activations()  # noqa: RUF009 (a tuple)
    two_histories: Activations = Activations()  # noqa: RUF009

    @classmethod
    def of_weights(cls, policy: Policy) -> Footprint:
        weights = list(policy.parameters())
        layers = tuple(_bytes(layer.parameters()) for layer in policy.backbone.layers())
        return cls(_bytes(weights, trained=False), _bytes(weights), layers)

    def with_activations(self, loss: HistoryLoss, steps: Steps, device: torch.device) -> Footprint:
        """As if every history were as long as the longest of the first few."""
        lanes = steps.new_lanes()
        rounds = -(-_SAMPLED_HISTORIES // len(lanes.progress))
        longest = max((history for _ in range(rounds) for history, _ in lanes.advance()), key=len)
        info = steps.info

        def measured(count: int) -> Activations:
            rngs = [np.random.default_rng(0) for _ in range(count)]
            batch = make_batch(
                [longest] * count, rngs, info.config, info.statistics, pooled=steps.pooled
            )
            return measure_activations(loss, batch.to(device))

        return replace(self, one_history=measured(1), two_histories=measured(2))

    def weights(self, recipe: TrainingConfig, processes: int) -> int:
        """With their gradients, the optimiser's state and their average."""
        if processes == 1:
            return self.frozen + _COPIES * self.trained
        if not recipe.shard:  # gradients are exchanged through buffers of their own
            return self.frozen + (_COPIES + 1) * self.trained
        # What lies outside the layers is whole throughout a pass, like two layers at any time:
        # as weights, as gradients, and in the buffer that exchanges those.
        at_once = self.trained - sum(self.layers) + 2 * max(self.layers, default=0)
        return self.frozen + _COPIES * self.trained // processes + 3 * min(at_once, self.trained)

    def activations(self, recipe: TrainingConfig, processes: int) -> int:
        histories = recipe.episodes_per_step // processes
        histories = min(histories, recipe.episodes_per_pass or histories)
        kind = int(recipe.activation_checkpointing)
        one, two = self.one_history[kind], self.two_histories[kind]
        return one + (histories - 1) * max(0, two - one)

    def total(self, recipe: TrainingConfig, processes: int) -> int:
        return self.weights(recipe, processes) + self.activations(recipe, processes)

    def remedy(self, recipe: TrainingConfig, processes: int, free: int) -> str:
        """The fewest changes that fit, on the fewest processes."""
        for count in range(processes, _MOST_PROCESSES + 1):
            if recipe.episodes_per_step % count:
                continue
            for changes in sorted(_changes(recipe, count), key=len):
                needed = self.total(recipe.model_copy(update=changes), count)
                if needed <= _USABLE * free:
                    steps = [f"training.{k}={str(v).lower()}" for k, v in changes.items()]
                    wanted = [f"add {' '.join(steps)}"] if steps else []
                    if count > processes:
                        wanted.insert(0, f"use {count} GPUs (torchrun --nproc-per-node {count})")
                    return f"To need {gigabytes(needed)}, {' and '.join(wanted)}."
        return (
            "No way of dividing the work is enough. Shorten training.segment_length, lower "
            "training.queries_per_episode, or train a smaller model."
        )

    def check(
        self, recipe: TrainingConfig, processes: int, free: int | None, device: torch.device
    ) -> None:
        """Refuse what cannot fit a GPU, and warn of what may not fit."""
        if free is None or (needed := self.total(recipe, processes)) <= _USABLE * free:
            return
        text = (
            f"Training needs about {gigabytes(needed)} on {device}, which has {gigabytes(free)} "
            f"free. {self.remedy(recipe, processes, free)}"
        )
        if device.type != "cpu" and self.weights(recipe, processes) > free:
            raise TfpError(text)
        _log.warning("%s", text)


def _changes(recipe: TrainingConfig, processes: int) -> Iterator[dict[str, Any]]:
    """Each combination of the settings that save memory, the cheapest in time first."""
    histories = min(recipe.episodes_per_step // processes, recipe.episodes_per_pass or 2**31)
    sizes = [histories >> halvings for halvings in range(1, histories.bit_length())]
    can_shard = processes > 1 and not recipe.shard and why_not_sharded(recipe) is None
    for checkpointing, shard, size in product(
        [False, True][: 2 - recipe.activation_checkpointing],
        [False, True][: 1 + can_shard],
        [None, *sizes],
    ):
        every = {
            "episodes_per_pass": size,
            "activation_checkpointing": checkpointing,
            "shard": shard,
        }
        yield {key: value for key, value in every.items() if value}
