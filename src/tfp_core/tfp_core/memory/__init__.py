"""Memories that a policy carries through an episode. They depend on torch alone."""

from tfp_core.memory.base import Memory, MemoryStep
from tfp_core.memory.reactive import NoMemory
from tfp_core.memory.temporal_flow import TemporalFlowMemory, relax

__all__ = ["Memory", "MemoryStep", "NoMemory", "TemporalFlowMemory", "relax"]
