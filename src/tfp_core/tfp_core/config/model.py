"""The network's architecture."""

from __future__ import annotations

from typing import Annotated, Any, Literal

from pydantic import Field, PositiveFloat, field_validator, model_validator

from tfp_core.config.pi05 import Pi05Config
from tfp_core.config.pretrained import PretrainedEncoderConfig
from tfp_core.config.section import Section
from tfp_core.errors import suggest

MIN_CHUNK_SPAN_S = 1.5
MAX_DENOISER_WEIGHTS = 300_000_000
MAX_STATE_WIDTH = 65_536

MemoryKind = Literal["tfp", "none", "history", "gru", "gru_dt", "s4d", "s4d_dt", "ltc_dt"]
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


class MemoryConfig(Section):
    """The memory that conditions the action generator."""

    kind: MemoryKind = Field("tfp", description="TFP or a rival. `none` is the reactive policy.")
    ablation: Ablation | None = Field(None, description="One change to the `tfp` memory.")
    channels: int = Field(128, gt=0, le=4096, description="Width of the state.")
    history_frames: int = Field(4, gt=0, le=256, description="Observations that `history` keeps.")
    s4d_modes: int = Field(8, gt=0, le=256, description="Complex modes in each channel of S4D.")
    time_constants: Literal["bounded", "softplus"] = Field(
        "bounded", description="The paper's two parameterisations (appendix A.2)."
    )
    tau_min_s: float | None = Field(
        None, gt=0, description="Lower bound. Default: the median query interval."
    )
    tau_max_s: float | None = Field(
        None, gt=0, description="Upper bound. Default: the longest training episode."
    )

    @model_validator(mode="after")
    def _only_tfp_is_ablated(self) -> MemoryConfig:
        if self.ablation is not None and self.kind != "tfp":
            raise ValueError(f"ablation '{self.ablation}' needs kind tfp, not {self.kind}")
        return self

    @model_validator(mode="after")
    def _state_is_within_the_limit(self) -> MemoryConfig:
        if self.state_width > MAX_STATE_WIDTH:
            raise ValueError(
                f"the state would hold {self.state_width:,} numbers, and the limit is "
                f"{MAX_STATE_WIDTH:,}; lower channels"
            )
        return self

    @property
    def output_width(self) -> int:
        """How many numbers of the state the policy acts on."""
        return self.channels * {"none": 0, "history": self.history_frames}.get(self.kind, 1)

    @property
    def state_width(self) -> int:
        """How many numbers an episode carries from query to query."""
        hidden = 2 * self.s4d_modes * self.channels if self.kind in ("s4d", "s4d_dt") else 0
        return self.output_width + hidden


class DiffusionConfig(Section):
    """The compact Diffusion Policy of the paper's appendix D.1."""

    kind: Literal["diffusion"] = Field("diffusion", description="Selects this backbone.")
    conv_channels: tuple[Annotated[int, Field(gt=0, le=2048)], ...] = Field(
        (16, 32, 64),
        min_length=1,
        max_length=8,
        description="Channels of each stride-2 convolution.",
    )
    patch: int | None = Field(
        4, ge=2, le=16, description="The first convolution takes whole patches of this size."
    )
    pretrained: PretrainedEncoderConfig | None = Field(
        None, description="A pretrained ResNet to fine-tune, in place of those convolutions."
    )
    pooling: Literal["grid", "keypoints", "both"] = Field(
        "both", description="A 3x3 average, each channel's expected position, or both."
    )
    crop: float = Field(
        1.0, ge=0.5, le=1, description="Share of each side that is seen: at random, then centred."
    )
    width: int = Field(128, gt=0, le=2048, description="Width of the features and of the denoiser.")
    blocks: int = Field(3, gt=0, le=64, description="Transformer blocks.")
    heads: int = Field(4, gt=0, le=64, description="Attention heads.")
    feedforward: int = Field(512, gt=0, le=16384, description="Feed-forward width.")
    points_per_token: int = Field(
        4, gt=0, le=1024, description="Chunk points packed into one token."
    )
    objective: Literal["clean", "noise", "flow"] = Field(
        "clean", description="Predict the clean chunk, the noise, or the flow velocity."
    )
    solver_steps: int = Field(2, gt=0, le=1000, description="Denoising steps per query.")
    noise_levels: Literal["all", "solver"] = Field(
        "all", description="Train at every noise level, or at those of the solver's steps alone."
    )
    temperature: float = Field(
        1.0, ge=0, le=1, description="Scales the noise that a query starts from."
    )

    def cropped(self, size: tuple[int, int]) -> tuple[int, int]:
        """The width and height that the encoder sees of a camera's `size`."""
        if self.crop == 1:
            return size
        unit = self.patch or 1
        width, height = (
            unit * max(1, min(round(self.crop * side / unit), side // unit)) for side in size
        )
        return width, height

    @model_validator(mode="after")
    def _heads_divide_width(self) -> DiffusionConfig:
        if self.width % self.heads:
            raise ValueError(f"width {self.width} must be a multiple of heads {self.heads}")
        return self

    @model_validator(mode="after")
    def _denoiser_is_within_the_limit(self) -> DiffusionConfig:
        weights = self.blocks * self.width * (10 * self.width + 2 * self.feedforward)
        if weights > MAX_DENOISER_WEIGHTS:
            raise ValueError(
                f"the denoiser would have {weights:,} weights, and the limit is "
                f"{MAX_DENOISER_WEIGHTS:,}; lower blocks, width or feedforward"
            )
        return self


_BACKBONES: dict[str, type[Section]] = {"diffusion": DiffusionConfig, "pi05": Pi05Config}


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
    lockstep: bool = Field(
        False,
        description="For a simulator that waits for each query: short chunks, and never live.",
    )
    backbone: DiffusionConfig | Pi05Config = DiffusionConfig()
    memory: MemoryConfig = MemoryConfig()

    @property
    def predicted_points(self) -> int:
        """The chunk's points and those of the lookahead, which follow them."""
        return self.horizon + len(self.lookahead_s)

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
