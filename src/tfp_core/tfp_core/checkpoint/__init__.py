"""Checkpoints: a directory of safetensors and JSON that is complete alone."""

from tfp_core.checkpoint.info import CheckpointInfo, Statistics
from tfp_core.checkpoint.store import (
    Checkpoint,
    load_checkpoint,
    read_info,
    save_checkpoint,
    shipped_checkpoints,
)

__all__ = [
    "Checkpoint",
    "CheckpointInfo",
    "Statistics",
    "load_checkpoint",
    "read_info",
    "save_checkpoint",
    "shipped_checkpoints",
]
