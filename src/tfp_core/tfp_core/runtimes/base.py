"""What every runtime offers."""

from __future__ import annotations

from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from tfp_core.errors import TfpError
from tfp_core.sensing.observation import Observation

Floats = NDArray[np.float32]


class CannotExport(TfpError):
    """The policy has no faithful ONNX graph. PyTorch can still run it."""


class Inference(NamedTuple):
    """The network's answer to one query."""

    actions: Floats  # (horizon, joints), in SI units
    state: Floats  # (channels,)
    time_constants_s: Floats
    write_gains: Floats


class Runtime(Protocol):
    """A pure function from an observation and the previous memory to a chunk and the next.

    `goal` has the values of the task's goals, in order. It is passed only if the task has any.
    """

    name: str

    def infer(
        self,
        observation: Observation,
        memory: Floats,
        dt_s: float,
        noise: Floats,
        instruction: str,
        goal: Floats | None = None,
    ) -> Inference: ...
