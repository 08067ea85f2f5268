"""Which device a run uses, and how the processes of one host share the work before it starts."""

from __future__ import annotations

import logging
import os
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from functools import cache, partial
from pathlib import Path
from typing import TypeVar

import torch
from accelerate import Accelerator
from accelerate.state import AcceleratorState
from accelerate.utils import AutocastKwargs, InitProcessGroupKwargs

from tfp_core.config import TaskConfig
from tfp_core.errors import TfpError
from tfp_core.gpus import gpu_trouble, gpu_works
from tfp_training.data.cache import EpisodeCache
from tfp_training.data.loading import refuse_unwanted

Item = TypeVar("Item")

# The others wait while one process decodes, validates, or writes tens of gigabytes.
_PATIENCE = timedelta(hours=3)

_log = logging.getLogger(__name__)


@cache
def _warn_once(trouble: str) -> None:
    _log.warning("TRAINING ON THE CPU. %s To train there on purpose, add --cpu.", trouble)


def make_accelerator(config: TaskConfig, cpu: bool = False) -> Accelerator:
    precision = config.training.precision
    if not cpu and not gpu_works():
        cpu = True
        if trouble := gpu_trouble():
            _warn_once(trouble)
    if cpu and precision == "fp16":
        raise TfpError("training.precision fp16 needs a GPU. On the CPU use bf16 or fp32.")
    if not cpu and torch.cuda.is_available() and local_processes() > torch.cuda.device_count():
        raise TfpError(
            f"{local_processes()} processes were started on this host, but torch sees "
            f"{torch.cuda.device_count()} GPUs. Lower --nproc-per-node, or add --cpu."
        )
    # Accelerate remembers its first settings, and its device, for the life of the process.
    AcceleratorState._reset_state(reset_partial_state=True)
    return Accelerator(
        cpu=cpu,
        mixed_precision="no" if precision == "fp32" else precision,
        kwargs_handlers=[
            InitProcessGroupKwargs(timeout=_PATIENCE),
            # The cache would hold every weight in half precision, checkpointed or sharded or not.
            AutocastKwargs(cache_enabled=not config.model.backbone.large),
        ],
    )


def local_processes() -> int:
    return int(os.environ.get("LOCAL_WORLD_SIZE", "1"))


def own_share(items: Sequence[Item], accelerator: Accelerator) -> list[Item]:
    """This process's part of some work for the cache, which each host may have its own of."""
    turns = local_processes()
    return [items[i] for i in range(accelerator.local_process_index % turns, len(items), turns)]


def decode_own_share(
    bags: Sequence[Path], config: TaskConfig, include: Sequence[str], accelerator: Accelerator
) -> None:
    """Fill the cache together, so that each bag is decoded once on a host."""
    if local_processes() == 1:
        return
    episodes = EpisodeCache(config)
    for bag in own_share(bags, accelerator):
        with suppress(TfpError):  # loading the data set meets it again, and reports it
            episodes.load(bag, partial(refuse_unwanted, bag, include))
    episodes.prune()
    accelerator.wait_for_everyone()
