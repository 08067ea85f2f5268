"""The settings of the diagonal state-space memory."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pydantic import Field

from tfp_core.config.memory import MemoryConfig

if TYPE_CHECKING:
    from tfp_core.memory import Memory


class S4dConfig(MemoryConfig):
    s4d_modes: int = Field(8, gt=0, le=256, description="Complex modes in each channel.")

    @property
    def state_width(self) -> int:
        return self.channels * (1 + 2 * self.s4d_modes)

    def build(self, feature_width: int) -> Memory:
        from tfp_core.memory import S4dMemory

        timed = self.kind == "s4d_dt"
        return S4dMemory(feature_width, self.channels, self.s4d_modes, timed)
