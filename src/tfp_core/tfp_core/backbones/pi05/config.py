"""The settings of the pi0.5 backbone. Reading them needs neither torch nor transformers."""

from __future__ import annotations

import logging
import sys
from typing import TYPE_CHECKING, ClassVar, Literal

from pydantic import Field, model_validator

from tfp_core.config.backbone import BackboneConfig, Source
from tfp_core.config.section import Section
from tfp_core.errors import TfpError, import_extra

if TYPE_CHECKING:
    from tfp_core.backbones.base import Backbone
    from tfp_core.config import TaskConfig

_log = logging.getLogger(__name__)


class Pi05Sizes(Section):
    """The architecture. The defaults are the published model's."""

    image_size: int = Field(
        224, gt=0, le=1024, description="Side of the square that images are fit into."
    )
    patch: int = Field(14, gt=0, le=64, description="Side of one image token, in pixels.")
    vision_width: int = Field(1152, gt=0, le=4096, description="Width of SigLIP.")
    vision_feedforward: int = Field(4304, gt=0, le=16384, description="Its feed-forward width.")
    vision_layers: int = Field(27, gt=0, le=64, description="Its layers.")
    vision_heads: int = Field(16, gt=0, le=64, description="Its attention heads.")
    vocabulary: int = Field(257152, gt=0, le=1_000_000, description="Rows of the token embedding.")
    language_width: int = Field(
        2048, gt=0, le=4096, description="Width of the Gemma language model."
    )
    language_feedforward: int = Field(16384, gt=0, le=32768, description="Its feed-forward width.")
    expert_width: int = Field(1024, gt=0, le=4096, description="Width of the action expert.")
    expert_feedforward: int = Field(4096, gt=0, le=32768, description="Its feed-forward width.")
    layers: int = Field(
        18, gt=0, le=64, description="Layers of the language model and of the expert."
    )
    heads: int = Field(8, gt=0, le=64, description="Attention heads of both.")
    head_width: int = Field(256, gt=0, le=512, description="Width of each head.")
    action_width: int = Field(
        32, gt=0, le=1024, description="Actions are padded to this many values."
    )

    @model_validator(mode="after")
    def _sizes_divide(self) -> Pi05Sizes:
        for name, divisor in (
            ("image_size", self.patch),
            ("vision_width", self.vision_heads),
            ("expert_width", 2),
            ("head_width", 2),
        ):
            if getattr(self, name) % divisor:
                raise ValueError(f"{name} {getattr(self, name)} must be a multiple of {divisor}")
        return self


class Pi05Config(BackboneConfig):
    """The pi0.5 vision-language-action model (the paper's appendices A.2 and D.1)."""

    exportable: ClassVar[bool] = False
    large: ClassVar[bool] = True

    kind: str = "pi05"
    base: Source | None = Field(
        "lerobot/pi05_base", description="Hub name or folder of the weights. `null`: from scratch."
    )
    revision: str | None = Field(None, description="A commit or tag of `base` on the Hub.")
    tokenizer: Source = Field(
        "google/paligemma-3b-pt-224", description="Hub name or folder, or `bytes` from scratch."
    )
    sizes: Pi05Sizes = Pi05Sizes()
    freeze_vision_language: bool = Field(
        True, description="Train only the expert, the memory and their projections."
    )
    frozen_dtype: Literal["bfloat16", "float32"] = Field(
        "bfloat16", description="Precision of a frozen vision-language model."
    )
    state_token: bool = Field(True, description="Give the expert the state as a continuous token.")
    # The default is what configs and checkpoints without this key have always meant.
    prompt: Literal["base", "instruction", "task"] = Field(
        "task", description="openpi's with the state, openpi's without it, or transformers'."
    )
    state_in_prompt: bool = Field(False, description="Another way to say `prompt: base`.")
    language_in_memory: bool = Field(True, description="The memory also reads the instruction.")
    pooling_grid: int = Field(
        1,
        gt=0,
        le=64,
        description="The memory reads each camera's tokens averaged over this many cells a side.",
    )
    feature_width: int = Field(
        256, gt=0, le=4096, description="Width of each kind of memory feature."
    )
    solver_steps: int = Field(10, gt=0, le=1000, description="Flow steps per query.")

    @property
    def writes_state(self) -> bool:
        return self.state_in_prompt or self.prompt == "base"

    def completed(self, parent: BackboneConfig | None) -> Pi05Config:
        """Fine-tuned weights keep the prompt that they were trained with."""
        if isinstance(parent, Pi05Config):
            if parent.prompt != self.prompt:
                _log.warning(
                    "model.backbone.prompt stays '%s', as in the starting checkpoint.",
                    parent.prompt,
                )
            return self.model_copy(update={"prompt": parent.prompt})
        if self.base and not self.writes_state and "prompt" not in self.model_fields_set:
            _log.warning(
                "model.backbone.prompt is not set, which gives a prompt that openpi never trained "
                "pi0.5 with. For a new run set it to 'base', or without the state to 'instruction'."
            )
        return self

    def build(self, task: TaskConfig) -> Backbone:
        if sys.version_info < (3, 11):
            raise TfpError(
                "pi0.5 needs Python 3.11 or newer. Train it in such an environment, run "
                "`tfp serve` there, and give this side server:=HOST:PORT."
            )
        import_extra("transformers.models.pi05", "pi05")
        from tfp_core.backbones.pi05.backbone import Pi05Backbone

        joints = len(task.robot.joints)
        remembers = task.model.memory.state_width > 0
        return Pi05Backbone(self, task.cameras, joints, task.model.predicted_points, remembers)
