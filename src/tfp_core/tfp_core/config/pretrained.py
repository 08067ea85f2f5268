"""The settings of a pretrained image encoder. Reading them needs no transformers."""

from __future__ import annotations

from typing import Annotated, Literal

from pydantic import Field, model_validator

from tfp_core.config.pi05 import Source
from tfp_core.config.section import Section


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
