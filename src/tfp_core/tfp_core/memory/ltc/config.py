"""The settings of the liquid time-constant network."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tfp_core.config.memory import MemoryConfig

if TYPE_CHECKING:
    from tfp_core.memory import Memory


class LtcConfig(MemoryConfig):
    def build(self, feature_width: int) -> Memory:
        from tfp_core.memory import LiquidMemory

        return LiquidMemory(feature_width, self.channels)
