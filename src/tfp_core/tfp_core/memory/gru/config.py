"""The settings of the GRU."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tfp_core.memory.time_scales import TimeScalesConfig

if TYPE_CHECKING:
    from tfp_core.memory import Memory


class GruConfig(TimeScalesConfig):
    def build(self, feature_width: int) -> Memory:
        from tfp_core.memory import GruMemory

        timed = self.kind == "gru_dt"
        return GruMemory(feature_width, self.channels, self.tau_bounds_s(), timed)
