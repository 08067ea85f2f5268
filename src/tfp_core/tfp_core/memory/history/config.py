"""The settings of the short history."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pydantic import Field

from tfp_core.config.memory import MemoryConfig

if TYPE_CHECKING:
    from tfp_core.memory import Memory


class HistoryConfig(MemoryConfig):
    history_frames: int = Field(4, gt=0, le=256, description="Observations that are kept.")

    @property
    def output_width(self) -> int:
        return self.channels * self.history_frames

    def build(self, feature_width: int) -> Memory:
        from tfp_core.memory import ShortHistory

        return ShortHistory(feature_width, self.channels, self.history_frames)
