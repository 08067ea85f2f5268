"""One optimiser step after another, on one process or many."""

from __future__ import annotations

import json
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from accelerate import Accelerator
from torch import Tensor

from tfp_core.checkpoint import CheckpointInfo
from tfp_core.checkpoint.weights import (
    read_tensors,
    require_same_base,
    save_tensors,
    trained_weights,
)
from tfp_core.config import TrainingConfig
from tfp_core.errors import TfpError
from tfp_core.policy import Policy
from tfp_training.data.episode import Episode
from tfp_training.training.batches import Batch, make_batch
from tfp_training.training.features import FeatureCache
from tfp_training.training.histories import Lanes, Purpose, nominal_history
from tfp_training.training.loss import HistoryLoss
from tfp_training.training.soap import Soap

RESUME_FORMAT = "1"
_MAX_VALIDATION_EPISODES = 64
_MIN_VALIDATION_QUERIES = 32


def learning_rate(step: int, config: TrainingConfig) -> float:
    warmup = min(1.0, (step + 1) / max(1, config.warmup_steps))
    return config.learning_rate * warmup * (1 + math.cos(math.pi * step / config.steps)) / 2


def _groups(weights: Iterable[Tensor], scales: Mapping[Tensor, float]) -> list[dict[str, Any]]:
    """The optimiser's groups: by share of the learning rate, and with decay for matrices alone."""
    alike: dict[tuple[float, bool], list[Tensor]] = {}
    for weight in weights:
        alike.setdefault((scales.get(weight, 1.0), weight.ndim > 1), []).append(weight)
    return [
        {"params": members, "scale": scale, **({} if decays else {"weight_decay": 0.0})}
        for (scale, decays), members in alike.items()
    ]


class _Prepared(NamedTuple):
    batch: Batch
    starts: list[bool]  # for each history, whether it begins an episode
    progress: list[tuple[int, int]]  # the lanes' place once this batch is used


class Trainer:
    """Owns the weights, their average, the optimiser and the place in the data."""

    def __init__(
        self,
        policy: Policy,
        info: CheckpointInfo,
        episodes: Sequence[Episode],
        accelerator: Accelerator,
        repeats: Sequence[int] = (),
    ) -> None:
        self.info = info
        self._repeats = repeats
        self.step = 0
        self.validation_losses: dict[int, float] = {}  # by step
        recipe = info.config.training
        self._recipe = recipe
        self._accelerator = accelerator
        share, spare = divmod(recipe.episodes_per_step, accelerator.num_processes)
        if spare:
            raise TfpError(
                f"training.episodes_per_step ({recipe.episodes_per_step}) is the global batch, and "
                f"must be a multiple of the number of processes ({accelerator.num_processes})."
            )
        self._mine = slice(
            accelerator.process_index * share, (accelerator.process_index + 1) * share
        )
        self._lanes = Lanes(episodes, info.config, repeats)
        self._progress = list(self._lanes.progress)
        self._loader = ThreadPoolExecutor(1, "batches")
        self._ahead: Future[_Prepared] | None = None
        self._carried = policy.memory.initial_state(share, accelerator.device)

        if recipe.compile:
            policy.memory.compile_training()
        self._local_loss = HistoryLoss(policy, recipe.loss == "absolute").to(accelerator.device)
        self._pooled = None
        if policy.backbone.pooling_key() is not None:
            self._pooled = FeatureCache(policy.backbone, info.config, accelerator.device)
        self._weights = trained_weights(policy)
        self.average = {name: value.detach().clone() for name, value in self._weights.items()}
        groups = _groups(self._weights.values(), policy.backbone.learning_rate_scales())
        kind = Soap if recipe.optimiser == "soap" else partial(torch.optim.AdamW, fused=True)
        self._adam = kind(groups, betas=(0.9, 0.99), weight_decay=recipe.weight_decay)
        self._loss, self._optimiser = accelerator.prepare(self._local_loss, self._adam)

    def _prepare(self, step: int) -> _Prepared:
        segments = self._lanes.advance()[self._mine]
        rngs = [
            np.random.default_rng([self._recipe.seed, Purpose.BATCH, step, lane])
            for lane in range(self._mine.start, self._mine.stop)
        ]
        histories = [history for history, _ in segments]
        batch = make_batch(
            histories, rngs, self.info.config, self.info.statistics, pooled=self._pooled
        )
        return _Prepared(batch, [starts for _, starts in segments], list(self._lanes.progress))

    def next_batch(self) -> Batch:
        """This process's share of the next global batch. The one after is prepared meanwhile."""
        prepared = self._ahead.result() if self._ahead else self._prepare(self.step)
        if self._pooled is None:  # filling a feature cache runs the model, which is busy
            self._ahead = self._loader.submit(self._prepare, self.step + 1)
        self._progress = prepared.progress
        self._carried[prepared.starts] = 0
        return prepared.batch.to(self._accelerator.device)

    def learn(self, batch: Batch) -> float:
        """Take one step, and return the global batch's loss."""
        for group in self._adam.param_groups:
            group["lr"] = group["scale"] * learning_rate(self.step, self._recipe)
        loss, self._carried = self._loss(batch, self._carried)
        value = float(self._accelerator.reduce(loss.detach(), "mean"))
        if not math.isfinite(value):
            raise TfpError(
                f"The loss is {value} at step {self.step}. The last saved checkpoint is intact. "
                "Train again with a lower training.learning_rate."
            )
        self._accelerator.backward(loss)
        self._accelerator.clip_grad_norm_(self._weights.values(), self._recipe.gradient_clip)
        self._optimiser.step()
        self._optimiser.zero_grad()
        self.step += 1
        # The decay ramps up, so that a short run's average is not mostly its random start.
        decay = min(self._recipe.ema_decay, self.step / (self.step + 9))
        for name, weight in self._weights.items():
            self.average[name].lerp_(weight.detach(), 1 - decay)
        return value

    @contextmanager
    def _averaged(self) -> Iterator[None]:
        live = {name: weight.data for name, weight in self._weights.items()}
        try:
            for name, weight in self._weights.items():
                weight.data = self.average[name]
            yield
        finally:
            for name, weight in self._weights.items():
                weight.data = live[name]

    @torch.no_grad()
    def validate(self, episodes: Sequence[Episode]) -> float:
        """The averaged weights' loss at the query period, with the same noise every time."""
        config = self.info.config
        device = self._accelerator.device
        losses = []
        length = self._recipe.segment_length
        if not config.model.backbone.large:
            queries = max(self._recipe.queries_per_episode, _MIN_VALIDATION_QUERIES)
            recipe = self._recipe.model_copy(update={"queries_per_episode": queries})
            config = config.model_copy(update={"training": recipe})
        with self._averaged():
            for index in range(min(len(episodes), _MAX_VALIDATION_EPISODES)):
                history = nominal_history(episodes[index], config)
                rng = np.random.default_rng([self._recipe.seed, Purpose.VALIDATION, index])
                memory = self._local_loss.policy.memory.initial_state(1, device)
                for start in range(0, len(history), length or len(history)):
                    part = history.part(start, length)
                    batch = make_batch(
                        [part], [rng], config, self.info.statistics, False, self._pooled
                    )
                    loss, memory = self._local_loss(batch.to(device), memory)
                    if len(part.supervised):
                        losses.append(float(loss))
        self.validation_losses[self.step] = float(np.mean(losses or 0))
        return self.validation_losses[self.step]

    def save_state(self, path: Path) -> None:
        """Write all that the next step depends on. Every process must call this."""
        carried = self._carried
        if carried.numel():
            carried = self._accelerator.gather(carried.contiguous())
        if not self._accelerator.is_main_process:
            return
        tensors: dict[str, Tensor] = {"carried": carried}
        for name, weight in self._weights.items():
            tensors[f"weight/{name}"] = weight
            tensors[f"average/{name}"] = self.average[name]
            tensors.update({f"{key}/{name}": v for key, v in self._adam.state[weight].items()})
        scaler = self._accelerator.scaler
        metadata = {
            "format": RESUME_FORMAT,
            "step": str(self.step),
            "lanes": json.dumps(self._progress),
            "validation": json.dumps(list(self.validation_losses.items())),
            "scaler": json.dumps(scaler.state_dict() if scaler else {}),
            "info": self.info.model_dump_json(),
            "base": self._local_loss.policy.backbone.base_fingerprint(),
        }
        if self._repeats:
            metadata["repeats"] = json.dumps(self._repeats)
        save_tensors(tensors, path, metadata)

    def load_state(self, path: Path) -> None:
        """Continue from a saved state. Call this before the first batch."""
        tensors, metadata = read_tensors(path)
        require_same_base(self._local_loss.policy, path, metadata)
        self.step = int(metadata["step"])
        self.validation_losses = dict(json.loads(metadata.get("validation", "[]")))
        self._lanes.progress = [tuple(pair) for pair in json.loads(metadata["lanes"])]
        if self._carried.numel():
            self._carried.copy_(tensors["carried"][self._mine])
        if self._accelerator.scaler and (scaler := json.loads(metadata["scaler"])):
            self._accelerator.scaler.load_state_dict(scaler)
        for name, weight in self._weights.items():
            weight.detach().copy_(tensors[f"weight/{name}"])
            self.average[name].copy_(tensors[f"average/{name}"])
            self._adam.state[weight] = {
                key: tensors[f"{key}/{name}"].to(weight.device, copy=True)
                for key in ("step", "exp_avg", "exp_avg_sq", "gram", "basis")
                if f"{key}/{name}" in tensors
            }
