"""Action generators that a memory can condition. Each kind is a folder with its `config.py`.

The names here load on first use, because reading a config must not import torch.
"""

from typing import TYPE_CHECKING

from tfp_core.lazy import lazy_exports

if TYPE_CHECKING:
    from tfp_core.backbones.base import Backbone, Frames

__all__ = ["Backbone", "Frames"]

__getattr__ = lazy_exports(__name__, dict.fromkeys(__all__, "tfp_core.backbones.base"))
