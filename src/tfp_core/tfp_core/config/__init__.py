"""Typed, frozen task configs and the YAML files that hold them."""

from tfp_core.config.environment import EnvironmentConfig
from tfp_core.config.loading import load_config, read_yaml, shipped_tasks, validate
from tfp_core.config.model import DiffusionConfig, MemoryConfig, ModelConfig
from tfp_core.config.section import Section
from tfp_core.config.task import CameraConfig, ObservationConfig, RobotConfig, TaskConfig
from tfp_core.config.training import TrainingConfig

__all__ = [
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
