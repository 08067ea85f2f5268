"""Typed, frozen task configs and the YAML files that hold them."""

from typing import TYPE_CHECKING

from tfp_core.config.backbone import BackboneConfig
from tfp_core.config.environment import EnvironmentConfig
from tfp_core.config.loading import load_config, read_yaml, shipped_tasks, validate
from tfp_core.config.memory import MemoryConfig
from tfp_core.config.model import ModelConfig
from tfp_core.config.section import Section
from tfp_core.config.task import CameraConfig, ObservationConfig, RobotConfig, TaskConfig
from tfp_core.config.training import TrainingConfig
from tfp_core.lazy import lazy_exports

if TYPE_CHECKING:
    from tfp_core.backbones.diffusion.config import DiffusionConfig

__all__ = [
    "BackboneConfig",
    "CameraConfig",
    "DiffusionConfig",
    "EnvironmentConfig",
    "MemoryConfig",
    "ModelConfig",
    "ObservationConfig",
    "RobotConfig",
    "Section",
    "TaskConfig",
    "TrainingConfig",
    "load_config",
    "read_yaml",
    "shipped_tasks",
    "validate",
]

# It lives with its backbone, which imports this package.
__getattr__ = lazy_exports(__name__, {"DiffusionConfig": "tfp_core.backbones.diffusion.config"})
