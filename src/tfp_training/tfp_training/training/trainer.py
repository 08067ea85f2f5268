"""One optimiser step after another, on one process or many."""

from __future__ import annotations

import json
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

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
from tfp_training.training import sharding
from tfp_training.training.batches import make_batch
from tfp_training.training.features import FeatureCache, FeaturesMissing
from tfp_training.training.feed import Feed, default_workers
from tfp_training.training.footprint import Footprint, free_memory
from tfp_training.training.histories import Purpose, nominal_history
from tfp_training.training.loss import HistoryLoss
from tfp_training.training.processes import local_processes, own_share
from tfp_training.training.soap import Soap
from tfp_training.training.steps import StepBatches, Steps

if TYPE_CHECKING:
    from torch.distributed.fsdp import FSDPModule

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


def _own_lanes(recipe: TrainingConfig, accelerator: Accelerator) -> range:
    share, spare = divmod(recipe.episodes_per_step, accelerator.num_processes)
    if spare:
        raise TfpError(
            f"training.episodes_per_step ({recipe.episodes_per_step}) is the global batch, and "
            f"must be a multiple of the number of processes ({accelerator.num_processes})."
        )
    return range(accelerator.process_index * share, (accelerator.process_index + 1) * share)


class Trainer:
    """Owns the weights, their average, the optimiser and the place in the data.

    A step only gives a GPU work, and never waits for a result: `read` is what does.
    """

    def __init__(
        self,
        policy: Policy,
        info: CheckpointInfo,
        episodes: Sequence[Episode],
        accelerator: Accelerator,
        repeats: Sequence[int] = (),
    ) -> None:
        self.info = info
        self.step = 0
        self.validation_losses: dict[int, float] = {}  # by step
        self._recipe = recipe = info.config.training
        self._accelerator = accelerator
        device, processes = accelerator.device, accelerator.num_processes
        lanes = _own_lanes(recipe, accelerator)
        self.sharded = recipe.shard and processes > 1
        if self.sharded and (needed := sharding.why_not_sharded(recipe)):
            raise TfpError(f"training.shard needs {needed}.")
        if recipe.compile:
            policy.memory.compile_training()

        self.free_bytes = free_memory(device, local_processes(), policy)
        self.footprint = Footprint.of_weights(policy)
        if self.free_bytes and self.footprint.frozen + self.footprint.trained > self.free_bytes:
            self.footprint.check(recipe, processes, self.free_bytes, device)
        self._local_loss = HistoryLoss(policy, recipe.loss == "absolute").to(device)
        self._pooled = None
        if policy.backbone.pooling_key() is not None:
            self._pooled = FeatureCache(policy.backbone, info.config, device)
            self._fill_features(own_share(episodes, accelerator))
            accelerator.wait_for_everyone()
        stored = self._pooled.stored if self._pooled else None
        self.steps = Steps(episodes, info, lanes, repeats, stored)
        with accelerator.autocast():
            self.footprint = self.footprint.with_activations(self._local_loss, self.steps, device)
        self.footprint.check(recipe, processes, self.free_bytes, device)

        self._progress = self.steps.new_lanes().progress
        self._feed: Feed | None = None
        self._carried = policy.memory.initial_state(len(lanes), device)
        self._prepare(policy)

    def _fill_features(self, episodes: Iterable[Episode]) -> None:
        assert self._pooled is not None
        for episode in episodes:
            self._pooled(episode)

    def _prepare(self, policy: Policy) -> None:
        recipe = self._recipe
        layers = policy.backbone.layers()
        if recipe.activation_checkpointing:
            sharding.checkpoint_activations(layers)
        if self.sharded:
            sharding.shard(self._local_loss, layers, self._accelerator)
        self._weights = trained_weights(policy)
        self._average = {name: value.detach().clone() for name, value in self._weights.items()}
        groups = _groups(self._weights.values(), policy.backbone.learning_rate_scales())
        kind = Soap if recipe.optimiser == "soap" else partial(torch.optim.AdamW, fused=True)
        self._adam = kind(groups, betas=(0.9, 0.99), weight_decay=recipe.weight_decay)
        if self.sharded:
            self._loss, self._optimiser = self._local_loss, self._accelerator.prepare(self._adam)
        else:
            self._loss, self._optimiser = self._accelerator.prepare(self._local_loss, self._adam)

    def _own_parts(self) -> tuple[list[Tensor], list[Tensor]]:
        """The memory that this process holds of each weight, and of its average."""
        return (
            [sharding.own_part(weight) for weight in self._weights.values()],
            [sharding.own_part(average) for average in self._average.values()],
        )

    def _running_feed(self) -> Feed:
        if self._feed is None:
            device, workers = self._accelerator.device, self._recipe.workers
            workers = default_workers(device, local_processes()) if workers is None else workers
            self._feed = Feed(self.steps, self.step, self._progress, device, workers)
        return self._feed

    def next_batch(self) -> StepBatches:
        """This process's share of the next global batch. Later ones are prepared meanwhile."""
        try:
            batches = next(self._running_feed())
        except FeaturesMissing:
            self.close()
            self._fill_features(self.steps.episodes)
            batches = next(self._running_feed())
        self._progress = batches.progress
        return batches

    def close(self) -> None:
        """Stop preparing batches."""
        if self._feed is not None:
            self._feed.close()
        self._feed = None

    def _accumulate(self, batches: StepBatches) -> Tensor:
        """Add up the passes' gradients, and return their loss."""
        accelerator = self._accelerator
        sizes = [len(batch.dt_s) for batch in batches.passes]
        before = self._carried.masked_fill(batches.starts, 0).split(sizes)
        losses, after = [], []
        for batch, carried in zip(batches.passes, before, strict=True):
            # Sharded gradients are exchanged after every pass, or each process would hold all.
            exchanges = self.sharded or batch is batches.passes[-1]
            with nullcontext() if exchanges else accelerator.no_sync(self._loss):
                with accelerator.autocast():
                    loss, carried = self._loss(batch, carried)
                loss = loss * (len(carried) / sum(sizes))
                accelerator.backward(loss)
            losses.append(loss.detach())
            after.append(carried)
        self._carried = torch.cat(after)
        return torch.stack(losses).sum()

    def learn(self, batches: StepBatches) -> Tensor:
        """Take one step, and return this process's loss."""
        for group in self._adam.param_groups:
            group["lr"] = group["scale"] * learning_rate(self.step, self._recipe)
        loss = self._accumulate(batches)
        self._accelerator.clip_grad_norm_(self._weights.values(), self._recipe.gradient_clip)
        self._optimiser.step()
        self._optimiser.zero_grad()
        self.step += 1
        # The decay ramps up, so that a short run's average is not mostly its random start.
        decay = min(self._recipe.ema_decay, self.step / (self.step + 9))
        weights, averages = self._own_parts()
        torch._foreach_lerp_(averages, weights, 1 - decay)
        return loss

    def read(self, losses: Sequence[Tensor]) -> list[float]:
        """The global batch's loss in the latest steps. Every process must call this."""
        values: list[float] = self._accelerator.reduce(torch.stack([*losses]), "mean").tolist()
        for step, value in enumerate(values, start=self.step - len(values)):
            if not math.isfinite(value):
                raise TfpError(
                    f"The loss is {value} at step {step}. The last saved checkpoint is intact. "
                    "Train again with a lower training.learning_rate."
                )
        return values

    def _gathered(self, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """Whole and on the main process's CPU, one at a time so that no GPU holds them all."""
        main = self._accelerator.is_main_process
        wholes = ((name, sharding.whole(tensor)) for name, tensor in tensors.items())
        return {name: tensor.cpu() for name, tensor in wholes if main}

    def average(self) -> dict[str, Tensor]:
        """The averaged weights, on the main process. Every process must call this."""
        return self._gathered(self._average)

    @contextmanager
    def _averaged(self) -> Iterator[None]:
        def swap() -> None:
            # By value, since sharding knows where its weights lie.
            for weight, average in zip(*self._own_parts(), strict=True):
                kept = weight.clone()
                weight.copy_(average)
                average.copy_(kept)

        swap()
        try:
            yield
        finally:
            if self.sharded:  # what was fetched whole would otherwise serve the next step
                cast("FSDPModule", self._loss).reshard()
            swap()

    @torch.no_grad()
    def validate(self, episodes: Sequence[Episode]) -> float:
        """The averaged weights' loss at the query period, with the same noise every time.

        If the weights are sharded, every process must call this.
        """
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
                    with self._accelerator.autocast():
                        loss, memory = self._local_loss(batch.to(device), memory)
                    if len(part.supervised):
                        losses.append(loss)
        values = torch.stack(losses).tolist() if losses else [0.0]
        self.validation_losses[self.step] = float(np.mean(values))
        return self.validation_losses[self.step]

    def save_state(self, path: Path) -> None:
        """Write all that the next step depends on. Every process must call this."""
        carried = self._carried
        if carried.numel():
            carried = self._accelerator.gather(carried.contiguous())
        tensors: dict[str, Tensor] = {"carried": carried}
        for name, weight in self._weights.items():
            tensors[f"weight/{name}"] = weight
            tensors[f"average/{name}"] = self._average[name]
            for key, value in self._adam.state[weight].items():
                is_count = isinstance(value, int)
                tensors[f"{key}/{name}"] = torch.tensor(float(value)) if is_count else value
        tensors = self._gathered(tensors)
        if not self._accelerator.is_main_process:
            return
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
        if self.steps.repeats:
            metadata["repeats"] = json.dumps(self.steps.repeats)
        save_tensors(tensors, path, metadata)

    def load_state(self, path: Path) -> None:
        """Continue from a saved state. Call this before the first batch."""
        tensors, metadata = read_tensors(path)
        require_same_base(self._local_loss.policy, path, metadata)
        self.step = int(metadata["step"])
        self.validation_losses = dict(json.loads(metadata.get("validation", "[]")))
        self._progress = [tuple(pair) for pair in json.loads(metadata["lanes"])]
        if self._carried.numel():
            lanes = self.steps.lanes
            self._carried.copy_(tensors["carried"][lanes.start : lanes.stop])
        if self._accelerator.scaler and (scaler := json.loads(metadata["scaler"])):
            self._accelerator.scaler.load_state_dict(scaler)
        for name, weight in self._weights.items():
            for key, own in (("weight", weight), ("average", self._average[name])):
                own.detach().copy_(sharding.placed_like(tensors[f"{key}/{name}"], weight))
            state: dict[str, Any] = {
                key: sharding.placed_like(tensors[f"{key}/{name}"], weight)
                for key in ("step", "exp_avg", "exp_avg_sq", "gram", "basis")
                if f"{key}/{name}" in tensors
            }
            if state and isinstance(self._adam, Soap):
                state["step"] = int(state["step"])
            self._adam.state[weight] = state
