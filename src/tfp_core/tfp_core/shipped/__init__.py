"""The configs and checkpoints that install with the package."""

from pathlib import Path

CONFIG_DIR = (Path(__file__).parent / "config").resolve()
CHECKPOINT_DIR = (Path(__file__).parent / "checkpoints").resolve()
