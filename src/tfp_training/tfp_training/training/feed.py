"""Batches that are ready before their step: from a thread, or for a GPU from worker processes."""

from __future__ import annotations

import logging
import os
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from tfp_core.allocator import reuse_large_buffers
from tfp_core.errors import TfpError
from tfp_training.training.parcels import Packer, Parcel
from tfp_training.training.steps import Progress, StepBatches, Steps

_MOST_WORKERS = 4  # by default
_AHEAD = 2  # steps that each worker prepares
_HEADROOM = 1.5  # batches vary in size, and growing a shared buffer is slow

_log = logging.getLogger(__name__)


def default_workers(device: torch.device, local_processes: int) -> int:
    """On the CPU they would only take cores from the model."""
    if device.type == "cpu":
        return 0
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(0, min(_MOST_WORKERS, (cores or 1) // local_processes - 1))


def _shared(size: int) -> Tensor:
    return torch.empty(int(_HEADROOM * size), dtype=torch.uint8).share_memory_()


@dataclass(frozen=True)
class _Delivery:
    """A parcel in one of a worker's buffers. Sending a buffer is slow, so each is sent once."""

    slot: tuple[int, int]  # the worker, and which of its buffers
    new_buffer: Tensor | None
    layout: Any
    size: int


@dataclass
class _WorkerSteps(IterableDataset[Any]):
    steps: Steps
    step: int
    progress: Progress

    def deliveries(self, worker: int, workers: int) -> Iterator[_Delivery]:
        # Fresh shared memory costs more in page faults than a batch does to make. There is a buffer
        # for each step that a worker may be ahead, and one for the step that is being copied out.
        packers = deque(enumerate(Packer(_shared) for _ in range(_AHEAD + 1)))

        def reserve(shape: tuple[int, ...]) -> NDArray[np.uint8]:
            return packers[0][1].reserve(shape)

        for batches in self.steps.starting_at(self.step, self.progress, worker, workers, reserve):
            number, packer = packers[0]
            known = packer.buffer
            parcel = packer.pack(batches)
            new = None if packer.buffer is known else packer.buffer
            packers.rotate()
            yield _Delivery((worker, number), new, parcel.layout, len(parcel.data))

    def __iter__(self) -> Iterator[_Delivery | TfpError]:
        worker: Any = get_worker_info()
        cv2.setNumThreads(1)
        reuse_large_buffers()
        try:
            yield from self.deliveries(worker.id, worker.num_workers)
        except TfpError as error:
            yield error  # raised, it would arrive with a traceback for its message


def _as_it_is(item: Any) -> Any:
    return item


class Feed:
    """Gives the batches of `step` and of each later one, on `device`. They never make it wait."""

    def __init__(
        self, steps: Steps, step: int, progress: Progress, device: torch.device, workers: int
    ) -> None:
        self._steps = steps
        self._step = step
        self._progress = progress
        self._device = torch.empty(0, device=device).device  # with its index, for the thread
        self._own = steps.starting_at(step, progress)
        self._workers: Iterator[_Delivery | TfpError] | None = None
        self._buffers: dict[tuple[int, int], Tensor] = {}
        self._thread = ThreadPoolExecutor(1, "batches")
        if workers:
            # A forked worker would inherit CUDA's and OpenCV's threads' locks without the threads.
            loader = DataLoader(
                _WorkerSteps(steps, step, progress),
                batch_size=None,
                collate_fn=_as_it_is,
                num_workers=workers,
                prefetch_factor=_AHEAD,
                multiprocessing_context="spawn",
                generator=torch.Generator(),  # or it would draw from the model's
            )
            # Started from the main thread, a worker's death would raise there, in mid-step.
            self._workers = self._thread.submit(loader.__iter__).result()
        self._ahead = self._thread.submit(self._fetch)

    def _pinned(self, size: int) -> Tensor:
        if self._device.type != "cuda":
            return torch.empty(size, dtype=torch.uint8)
        with torch.cuda.device(self._device):  # this thread would otherwise claim GPU 0
            return torch.empty(size, dtype=torch.uint8, pin_memory=True)

    def _from_workers(self) -> Parcel[StepBatches] | None:
        if self._workers is None:
            return None
        try:
            delivery = next(self._workers)
        except (RuntimeError, OSError, EOFError) as error:
            _log.warning(
                "The workers that make batches have failed (%s), so one thread goes on in their "
                "place, which may leave a GPU waiting. If /dev/shm is full, enlarge it (docker run "
                "--shm-size 8g) or lower training.workers.",
                str(error).strip().rpartition("\n")[2] or type(error).__name__,
            )
            self._workers = None
            self._own = self._steps.starting_at(self._step, self._progress)
            return None
        if isinstance(delivery, TfpError):
            raise delivery
        if delivery.new_buffer is not None:
            self._buffers[delivery.slot] = delivery.new_buffer
        shared = self._buffers[delivery.slot][: delivery.size]
        return Parcel(delivery.layout, self._pinned(delivery.size).copy_(shared))

    def _fetch(self) -> Parcel[StepBatches] | StepBatches:
        if parcel := self._from_workers():
            return parcel
        batches = next(self._own)
        return batches if self._device.type == "cpu" else Parcel.of(batches, self._pinned)

    def __next__(self) -> StepBatches:
        ready = self._ahead.result()
        batches = ready.opened(self._device) if isinstance(ready, Parcel) else ready
        self._step += 1
        self._progress = batches.progress
        self._ahead = self._thread.submit(self._fetch)
        return batches

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)
        self._workers = None  # the loader's iterator ends its processes as it goes
        self._buffers.clear()
