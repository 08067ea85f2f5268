"""What every backbone's config section has. Each kind adds its own settings in a subclass."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Annotated, ClassVar

from pydantic import AfterValidator, Field

from tfp_core.config.plugin_section import PluginSection
from tfp_core.errors import TfpError
from tfp_core.plugins import BACKBONES, PluginGroup

if TYPE_CHECKING:
    from tfp_core.backbones.base import Backbone
    from tfp_core.config.task import TaskConfig

BYTE_TOKENIZER = "bytes"


def _absolute_if_folder(name: str) -> str:
    # A checkpoint keeps the name, and is loaded from other working directories.
    path = os.path.expanduser(name)  # noqa: PTH111 (Path.expanduser raises for an unknown user)
    is_folder = name != BYTE_TOKENIZER and (name[0] in "./~" or os.path.isdir(path))  # noqa: PTH112
    return os.path.abspath(path) if is_folder else name  # noqa: PTH100 (links must stay links)


# The Hub name or the folder of a pretrained model or tokenizer.
Source = Annotated[str, Field(min_length=1), AfterValidator(_absolute_if_folder)]


class BackboneConfig(PluginSection):
    """The encoder and the action generator. `tfp.backbones` registers the subclasses."""

    plugins: ClassVar[PluginGroup] = BACKBONES
    default_kind: ClassVar[str] = "diffusion"
    exportable: ClassVar[bool] = True  # False keeps queries in PyTorch without trying ONNX
    # A large model is validated on no more queries than it trains on, and on a GPU it answers
    # queries in the precision of its training.
    large: ClassVar[bool] = False
    reads_instructions: ClassVar[bool] = True  # False draws a warning for any but the task's own

    def build(self, task: TaskConfig) -> Backbone:
        """A new backbone for the task's cameras, its joints and `task.model.predicted_points`."""
        raise TfpError(f"The backbone '{self.kind}' must define build(task).")

    def cropped(self, size: tuple[int, int]) -> tuple[int, int]:
        """The width and height of the random crop that training takes of a camera's `size`."""
        return size

    def completed(self, parent: BackboneConfig | None) -> BackboneConfig:
        """This section with whatever training looks up once and the checkpoint then stores.

        `parent` is the section of the checkpoint that is being fine-tuned, if there is one.
        """
        return self
