"""The settings of the Diffusion Policy. Reading them needs neither torch nor transformers."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

from pydantic import Field, model_validator

from tfp_core.config.backbone import BackboneConfig, Source
from tfp_core.config.section import Section

if TYPE_CHECKING:
    from tfp_core.backbones.base import Backbone
    from tfp_core.config import TaskConfig

MAX_DENOISER_WEIGHTS = 300_000_000


class ResNetSizes(Section):
    """A ResNet's architecture, under the names that transformers gives it."""

    layer_type: Literal["basic", "bottleneck"] = Field(description="The kind of residual block.")
    embedding_size: int = Field(gt=0, le=256, description="Channels of the stem.")
    hidden_sizes: tuple[Annotated[int, Field(gt=0, le=2048)], ...] = Field(
        min_length=1, max_length=4, description="Channels of each stage."
    )
    depths: tuple[Annotated[int, Field(gt=0, le=36)], ...] = Field(
        description="Blocks in each stage."
    )
    downsample_in_first_stage: bool = Field(description="The first stage halves the map too.")
    downsample_in_bottleneck: bool = Field(description="The stride is in the 1x1 convolution.")

    @model_validator(mode="after")
    def _stages_agree(self) -> ResNetSizes:
        if len(self.depths) != len(self.hidden_sizes):
            raise ValueError("depths and hidden_sizes must name the same number of stages")
        return self


class PretrainedEncoderConfig(Section):
    """Where each camera's encoder starts from. The checkpoint stores all of its weights."""

    name: Source = Field("microsoft/resnet-18", description="Hub name or folder of a ResNet.")
    stages: int = Field(3, ge=1, le=4, description="How many of its four stages are kept.")
    learning_rate_scale: float = Field(
        0.1, gt=0, le=1, description="Its learning rate, as a share of the rest's."
    )
    sizes: ResNetSizes | None = Field(None, description="Training reads this from the model.")


class DiffusionConfig(BackboneConfig):
    """The compact Diffusion Policy of the paper's appendix D.1."""

    reads_instructions: ClassVar[bool] = False

    kind: str = "diffusion"
    conv_channels: tuple[Annotated[int, Field(gt=0, le=2048)], ...] = Field(
        (16, 32, 64),
        min_length=1,
        max_length=8,
        description="Channels of each stride-2 convolution.",
    )
    patch: int | None = Field(
        4, ge=2, le=16, description="The first convolution takes whole patches of this size."
    )
    standardise: bool = Field(
        False, description="Take each picture's own mean colour and contrast out of it."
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

    def build(self, task: TaskConfig) -> Backbone:
        from tfp_core.backbones.diffusion.backbone import DiffusionBackbone

        joints = len(task.robot.joints)
        return DiffusionBackbone(self, task.cameras, joints, task.model.predicted_points)

    def completed(self, parent: BackboneConfig | None) -> BackboneConfig:
        if self.pretrained is None or self.pretrained.sizes is not None:
            return self
        from tfp_core.backbones.diffusion.resnet import read_sizes

        inherited = parent.pretrained if isinstance(parent, DiffusionConfig) else None
        sizes = (inherited and inherited.sizes) or read_sizes(self.pretrained)
        pretrained = self.pretrained.model_copy(update={"sizes": sizes})
        return self.model_copy(update={"pretrained": pretrained})

    def cropped(self, size: tuple[int, int]) -> tuple[int, int]:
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
    def _pretrained_keeps_its_levels(self) -> DiffusionConfig:
        if self.standardise and self.pretrained is not None:
            raise ValueError(
                "a pretrained encoder needs the levels that it was trained on; "
                "set standardise to false"
            )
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
