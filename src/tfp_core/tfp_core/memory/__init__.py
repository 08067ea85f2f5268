"""Memories that a policy carries through an episode: TFP's own, its ablations and its rivals."""

from tfp_core.memory.ablations import ABLATIONS
from tfp_core.memory.base import Memory, MemoryStep
from tfp_core.memory.gru import GruMemory
from tfp_core.memory.history import ShortHistory
from tfp_core.memory.ltc import LiquidMemory
from tfp_core.memory.reactive import NoMemory
from tfp_core.memory.s4d import S4dMemory
from tfp_core.memory.temporal_flow import TemporalFlowMemory, relax

__all__ = [
    "ABLATIONS",
    "GruMemory",
    "LiquidMemory",
    "Memory",
    "MemoryStep",
    "NoMemory",
    "S4dMemory",
    "ShortHistory",
    "TemporalFlowMemory",
    "relax",
]
