"""The settings of a policy without a memory."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tfp_core.config.memory import MemoryConfig

if TYPE_CHECKING:
    from tfp_core.memory import Memory


class NoMemoryConfig(MemoryConfig):
    @property
    def output_width(self) -> int:
        return 0

    def build(self, feature_width: int) -> Memory:
        from tfp_core.memory import NoMemory

        return NoMemory()
