"""The network's architecture."""

from __future__ import annotations

from pydantic import Field, PositiveFloat, SerializeAsAny, model_validator

from tfp_core.config.backbone import BackboneConfig
from tfp_core.config.memory import MemoryConfig
from tfp_core.config.section import Section

MIN_CHUNK_SPAN_S = 1.5


class ModelConfig(Section):
    """A backbone, a memory and the shape of the action chunk."""

    horizon: int = Field(16, ge=2, le=512, description="Points in a chunk.")
    action_period_s: float = Field(0.1, gt=0, description="Time between a chunk's points.")
    lookahead_s: tuple[PositiveFloat, ...] = Field(
        (), max_length=512, description="Times of further points, predicted but never executed."
    )
    relative_actions: bool = Field(
        False, description="Predict each point as an offset from the observed joints."
    )
    ensemble_s: float = Field(
        0.0, ge=0, le=10, description="Average each chunk with those of about this long before."
    )
    lockstep: bool = Field(
        False,
        description="For a simulator that waits for each query: short chunks, and never live.",
    )
    # Each is stored with the keys of its own kind, and the defaults are looked up only when needed.
    backbone: SerializeAsAny[BackboneConfig] = Field({}, validate_default=True)
    memory: SerializeAsAny[MemoryConfig] = Field({}, validate_default=True)
    countdown: bool = Field(
        False, description="Learn to read the time left of a hold from the memory, and act on it."
    )

    @property
    def predicted_points(self) -> int:
        """The chunk's points and those of the lookahead, which follow them."""
        return self.horizon + len(self.lookahead_s)

    @model_validator(mode="after")
    def _chunk_is_long_enough(self) -> ModelConfig:
        span_s = (self.horizon - 1) * self.action_period_s
        if span_s < MIN_CHUNK_SPAN_S - 1e-9 and not self.lockstep:
            raise ValueError(
                f"a chunk must span {MIN_CHUNK_SPAN_S} s to outlast latency, but this one spans "
                f"{span_s:.2f} s; raise horizon or action_period_s"
            )
        return self
