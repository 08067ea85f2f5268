"""The prefix's keys and values, kept so that any layer may run a second time.

Activation checkpointing repeats layers during the backward pass. transformers' own cache would
grow at each repeat, and its own checkpointing drops the cache, which would blind the expert.
"""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor
from transformers import DynamicCache


class ReadingCache(DynamicCache):
    """Puts the prefix before the expert's own tokens, and never keeps those."""

    def update(  # type: ignore[override]
        self, keys: Tensor, values: Tensor, layer: int, *_: Any, **__: Any
    ) -> tuple[Tensor, Tensor]:
        prefix: Any = self.layers[layer]
        return torch.cat([prefix.keys, keys], dim=-2), torch.cat([prefix.values, values], dim=-2)


class WritingCache(DynamicCache):
    """Keeps what each layer of the vision-language model gives, until it is finished."""

    _finished = False

    def update(  # type: ignore[override]
        self, keys: Tensor, values: Tensor, layer: int, *_: Any, **__: Any
    ) -> tuple[Tensor, Tensor]:
        if not self._finished:
            super().update(keys, values, layer)
        return keys, values

    def finish(self) -> ReadingCache:
        cache = ReadingCache()
        cache.layers, self.layers = self.layers, []
        self._finished = True
        return cache
