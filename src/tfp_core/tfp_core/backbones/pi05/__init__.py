"""pi0.5 on transformers' own classes. Importing this needs the `pi05` extra."""

from tfp_core.backbones.pi05.backbone import Pi05Backbone

__all__ = ["Pi05Backbone"]
