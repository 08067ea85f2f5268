"""A pretrained ResNet from transformers as the image encoder."""

from __future__ import annotations

import math
from typing import Any

import torch
from torch import Tensor, nn

from tfp_core.backbones.diffusion.config import (
    DiffusionConfig,
    PretrainedEncoderConfig,
    ResNetSizes,
)
from tfp_core.backbones.diffusion.pooling import PoolingEncoder
from tfp_core.config import validate
from tfp_core.errors import TfpError, import_extra

_IMAGENET_MEAN = (0.485, 0.456, 0.406)
_IMAGENET_STD = (0.229, 0.224, 0.225)


def _download(kind: str, name: str, **options: Any) -> Any:
    transformers = import_extra("transformers", "pretrained")
    try:
        return getattr(transformers, kind).from_pretrained(name, **options)
    except (OSError, ValueError) as error:
        raise TfpError(
            f"model.backbone.pretrained.name: cannot load '{name}': {str(error).splitlines()[0]}"
        ) from error


def read_sizes(config: PretrainedEncoderConfig) -> ResNetSizes:
    """The architecture of the stages that are kept, which lets a checkpoint run offline."""
    source = _download("AutoConfig", config.name, trust_remote_code=False)
    if source.model_type != "resnet":
        raise TfpError(
            f"model.backbone.pretrained.name: '{config.name}' is a {source.model_type} model. "
            "Give a ResNet in the format of transformers, such as microsoft/resnet-18."
        )
    sizes = {key: getattr(source, key) for key in ResNetSizes.model_fields}
    kept = {key: sizes[key][: config.stages] for key in ("hidden_sizes", "depths")}
    return validate(ResNetSizes, sizes | kept, config.name)


class ResNetEncoder(PoolingEncoder):
    """One camera's frames, (N, height, width, 3) uint8, to (N, config.width)."""

    mean: Tensor
    std: Tensor

    def __init__(
        self, config: DiffusionConfig, pretrained: PretrainedEncoderConfig, size: tuple[int, int]
    ) -> None:
        super().__init__()
        self._name = pretrained.name
        sizes = pretrained.sizes or read_sizes(pretrained)
        transformers = import_extra("transformers", "pretrained")
        # Always in evaluation mode: a batch holds few takes, and its statistics would tell the
        # policy about later frames. As frozen parameters, the stored ones go into the checkpoint.
        self.trunk = transformers.ResNetModel(
            transformers.ResNetConfig(**sizes.model_dump())
        ).eval()
        for layer in self.trunk.modules():
            if isinstance(layer, nn.BatchNorm2d):
                for name in ("running_mean", "running_var"):
                    setattr(layer, name, nn.Parameter(getattr(layer, name), requires_grad=False))
        self.register_buffer("mean", 255 * torch.tensor(_IMAGENET_MEAN), persistent=False)
        self.register_buffer("std", 255 * torch.tensor(_IMAGENET_STD), persistent=False)
        stride = 2 ** (1 + len(sizes.depths) + sizes.downsample_in_first_stage)
        width, height = (math.ceil(side / stride) for side in size)
        self._add_pooling(config, sizes.hidden_sizes[-1], (width, height))

    def load_pretrained(self) -> None:
        source = _download("ResNetForImageClassification", self._name, use_safetensors=True)
        weights = source.resnet.state_dict()
        self.trunk.load_state_dict({name: weights[name] for name in self.trunk.state_dict()})

    def train(self, mode: bool = True) -> ResNetEncoder:
        super().train(mode)
        self.trunk.eval()
        return self

    def forward(self, images: Tensor) -> Tensor:
        pixels = ((images.float() - self.mean) / self.std).permute(0, 3, 1, 2)
        return self._pool(self.trunk(pixels).last_hidden_state)
