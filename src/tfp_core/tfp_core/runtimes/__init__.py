"""Ways to compute one query. None keeps any state between queries."""

from tfp_core.runtimes.base import Inference, Runtime
from tfp_core.runtimes.choice import RUNTIMES, make_runtime

__all__ = ["RUNTIMES", "Inference", "Runtime", "make_runtime"]
