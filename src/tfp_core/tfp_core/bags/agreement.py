"""Whether the labels agree with where the joints then went. No unit is assumed."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class LabelProblem:
    """One finding, in words that name the joints and the remedy, but no file or topic."""

    kind: str  # "unit", "sign", "offset", "order", "unrelated", "lag", "coverage" or "jump"
    joints: tuple[str, ...]
    text: str
    serious: bool = False  # training leaves such a take out

    def __str__(self) -> str:
        return self.text


def label_problems(
    stamps_ns: NDArray[np.int64],
    states: NDArray[np.floating],
    command_stamps_ns: NDArray[np.int64],
    commands: NDArray[np.floating],
    joints: Sequence[str],
) -> list[LabelProblem]:
    """What is wrong with one take's commands (M, J), given its states (N, J). Empty if nothing."""
    problems = []
    for joint, state, command in zip(joints, states.T, commands.T, strict=True):
        if np.ptp(state) > 0 and np.ptp(command) > 30 * np.ptp(states, axis=0).max():
            text = f"the commands of {joint} are in another unit than its positions"
            problems.append(LabelProblem("unit", (joint,), text, serious=True))
    return problems
