"""From timed plans to joint commands that stay within limits. Imports no torch."""

from tfp_core.motion.chunk import Chunk, ChunkRefused
from tfp_core.motion.follower import Follower
from tfp_core.motion.limits import Limits

__all__ = ["Chunk", "ChunkRefused", "Follower", "Limits"]
