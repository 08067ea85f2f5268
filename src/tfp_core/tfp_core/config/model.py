"""The network's architecture."""

from __future__ import annotations

from typing import Any, Literal

from pydantic import Field, PositiveInt, field_validator, model_validator

from tfp_core.config.pi05 import Pi05Config
from tfp_core.config.section import Section
from tfp_core.errors import suggest

MIN_CHUNK_SPAN_S = 1.5


class MemoryConfig(Section):
    """The memory that conditions the action generator."""

    kind: Literal["tfp", "none"] = Field("tfp", description="`none` is the reactive policy.")
    channels: PositiveInt = Field(128, description="Width of the state.")
    time_constants: Literal["bounded", "softplus"] = Field(
        "bounded", description="The paper's two parameterisations (appendix A.2)."
    )
    tau_min_s: float | None = Field(
        None, gt=0, description="Lower bound. Default: the median query interval."
    )
    tau_max_s: float | None = Field(
        None, gt=0, description="Upper bound. Default: the longest training episode."
    )

    @property
    def state_width(self) -> int:
        """How many numbers an episode carries from query to query."""
        return 0 if self.kind == "none" else self.channels


class DiffusionConfig(Section):
    """The compact Diffusion Policy of the paper's appendix D.1."""

    kind: Literal["diffusion"] = Field("diffusion", description="Selects this backbone.")
    conv_channels: tuple[PositiveInt, ...] = Field(
        (16, 32, 64), min_length=1, description="Channels of each stride-2 convolution."
    )
    patch: int | None = Field(
        4, ge=2, le=16, description="The first convolution takes whole patches of this size."
    )
    pooling: Literal["grid", "keypoints", "both"] = Field(
        "both", description="A 3x3 average, each channel's expected position, or both."
    )
    width: PositiveInt = Field(128, description="Width of the features and of the denoiser.")
    blocks: PositiveInt = Field(3, description="Transformer blocks.")
    heads: PositiveInt = Field(4, description="Attention heads.")
    feedforward: PositiveInt = Field(512, description="Feed-forward width.")
    points_per_token: PositiveInt = Field(4, description="Chunk points packed into one token.")
    objective: Literal["clean", "noise", "flow"] = Field(
        "clean", description="Predict the clean chunk, the noise, or the flow velocity."
    )
    solver_steps: PositiveInt = Field(2, description="Denoising steps per query.")

    @model_validator(mode="after")
    def _heads_divide_width(self) -> DiffusionConfig:
        if self.width % self.heads:
            raise ValueError(f"width {self.width} must be a multiple of heads {self.heads}")
        return self


_BACKBONES: dict[str, type[Section]] = {"diffusion": DiffusionConfig, "pi05": Pi05Config}


class ModelConfig(Section):
    """A backbone, a memory and the shape of the action chunk."""

    horizon: int = Field(16, ge=2, le=512, description="Points in a chunk.")
    action_period_s: float = Field(0.1, gt=0, description="Time between a chunk's points.")
    lockstep: bool = Field(
        False,
        description="For a simulator that waits for each query: short chunks, and never live.",
    )
    backbone: DiffusionConfig | Pi05Config = DiffusionConfig()
    memory: MemoryConfig = MemoryConfig()

    @field_validator("backbone", mode="before")
    @classmethod
    def _choose_backbone(cls, data: Any) -> Any:
        # Left to the union, a mistake would be reported once for each kind.
        if isinstance(data, tuple(_BACKBONES.values())):
            return data
        kind = str(data.get("kind", "diffusion")) if isinstance(data, dict) else "diffusion"
        if kind not in _BACKBONES:
            raise ValueError(f"there is no kind '{kind}'. {suggest(kind, _BACKBONES)}")
        return _BACKBONES[kind].model_validate(data)

    @model_validator(mode="after")
    def _chunk_is_long_enough(self) -> ModelConfig:
        span_s = (self.horizon - 1) * self.action_period_s
        if span_s < MIN_CHUNK_SPAN_S - 1e-9 and not self.lockstep:
            raise ValueError(
                f"a chunk must span {MIN_CHUNK_SPAN_S} s to outlast latency, but this one spans "
                f"{span_s:.2f} s; raise horizon or action_period_s"
            )
        return self
