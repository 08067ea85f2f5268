"""The settings of the Temporal Flow memory."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from pydantic import Field

from tfp_core.memory.time_scales import TimeScalesConfig

if TYPE_CHECKING:
    from tfp_core.memory import Memory

Ablation = Literal[
    "candidate_without_history",
    "static_tau",
    "tau_from_observation",
    "tau_from_memory",
    "learned_gate",
    "scalar_tau",
    "rational_retention",
    "no_conditioning",
    "reset_each_observation",
]


class TemporalFlowConfig(TimeScalesConfig):
    kind: str = "tfp"
    ablation: Ablation | None = Field(None, description="One change to the memory.")

    @property
    def conditions_actions(self) -> bool:
        return self.ablation != "no_conditioning"

    def build(self, feature_width: int) -> Memory:
        from tfp_core.memory import ABLATIONS, TemporalFlowMemory

        variant = ABLATIONS[self.ablation] if self.ablation else TemporalFlowMemory
        return variant(feature_width, self.channels, self.tau_bounds_s())
