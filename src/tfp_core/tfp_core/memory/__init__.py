"""Memories that a policy carries through an episode: TFP's own, its ablations and its rivals.

Each kind is a folder with its section in `config.py` and its network in `memory.py`. The names here
load on first use, because reading a config must not import torch.
"""

from typing import TYPE_CHECKING

from tfp_core.lazy import lazy_exports

if TYPE_CHECKING:
    from tfp_core.memory.base import Memory, MemoryStep
    from tfp_core.memory.gru.memory import GruMemory
    from tfp_core.memory.history.memory import ShortHistory
    from tfp_core.memory.ltc.memory import LiquidMemory
    from tfp_core.memory.reactive.memory import NoMemory
    from tfp_core.memory.s4d.memory import S4dMemory
    from tfp_core.memory.temporal_flow.ablations import ABLATIONS
    from tfp_core.memory.temporal_flow.memory import TemporalFlowMemory, relax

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

__getattr__ = lazy_exports(
    __name__,
    {
        "ABLATIONS": "tfp_core.memory.temporal_flow.ablations",
        "GruMemory": "tfp_core.memory.gru.memory",
        "LiquidMemory": "tfp_core.memory.ltc.memory",
        "Memory": "tfp_core.memory.base",
        "MemoryStep": "tfp_core.memory.base",
        "NoMemory": "tfp_core.memory.reactive.memory",
        "S4dMemory": "tfp_core.memory.s4d.memory",
        "ShortHistory": "tfp_core.memory.history.memory",
        "TemporalFlowMemory": "tfp_core.memory.temporal_flow.memory",
        "relax": "tfp_core.memory.temporal_flow.memory",
    },
)
