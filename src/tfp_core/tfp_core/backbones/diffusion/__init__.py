"""The compact Diffusion Policy of the paper's appendix D.1."""

from tfp_core.backbones.diffusion.backbone import DiffusionBackbone

__all__ = ["DiffusionBackbone"]
