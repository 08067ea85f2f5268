"""Temporal Flow Policy without ROS: sensing, motion, memory, backbones, bags and checkpoints."""

__version__ = "0.1.0"
