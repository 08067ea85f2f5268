"""One process's batches for each step in turn. Nothing here touches the model or its device."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from tfp_core.checkpoint import CheckpointInfo
from tfp_training.data.episode import Episode
from tfp_training.training.batches import Batch, Reserve, make_batch
from tfp_training.training.features import StoredFeatures
from tfp_training.training.histories import Lanes, Purpose

Progress = list[tuple[int, int]]  # as `Lanes` keeps it


@dataclass(frozen=True)
class StepBatches:
    """What one optimiser step learns from."""

    passes: tuple[Batch, ...]  # each goes through the model on its own, and the gradients add up
    starts: Tensor  # (histories, 1), True for those that begin an episode
    progress: Progress  # the lanes' place once this step is taken


@dataclass(frozen=True)
class Steps:
    """A step's batches depend on the seed and the step alone, so any process can make them."""

    episodes: Sequence[Episode]
    info: CheckpointInfo
    lanes: range  # this process's, of the global batch
    repeats: Sequence[int] = ()
    pooled: StoredFeatures | None = None

    def new_lanes(self) -> Lanes:
        return Lanes(self.episodes, self.info.config, self.repeats)

    def _make(self, lanes: Lanes, step: int, reserve: Reserve | None) -> StepBatches:
        config = self.info.config
        recipe = config.training
        segments = lanes.advance()
        size = recipe.episodes_per_pass or len(self.lanes)
        passes = []
        for first in range(0, len(self.lanes), size):
            own = self.lanes[first : first + size]
            histories = [segments[lane][0] for lane in own]
            rngs = [np.random.default_rng([recipe.seed, Purpose.BATCH, step, lane]) for lane in own]
            passes.append(
                make_batch(
                    histories, rngs, config, self.info.statistics, True, self.pooled, reserve
                )
            )
        starts = torch.tensor([[segments[lane][1]] for lane in self.lanes])
        return StepBatches(tuple(passes), starts, list(lanes.progress))

    def _skip(self, lanes: Lanes, count: int) -> None:
        if self.info.config.training.segment_length is None:  # each step is a whole history
            lanes.progress = [(finished + count, 0) for finished, _ in lanes.progress]
        else:
            for _ in range(count):
                lanes.advance()

    def starting_at(
        self,
        step: int,
        progress: Progress,
        turn: int = 0,
        turns: int = 1,
        reserve: Reserve | None = None,
    ) -> Iterator[StepBatches]:
        """Without end. If several makers take `turns`, only the steps of this one's `turn`."""
        lanes = self.new_lanes()
        lanes.progress = list(progress)
        self._skip(lanes, turn)
        step += turn
        while True:
            yield self._make(lanes, step, reserve)
            self._skip(lanes, turns - 1)
            step += turns
