"""One take, decoded and aligned."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tfp_core.bags import TakeInfo
from tfp_core.bags.take import Kind
from tfp_core.sensing.observation import Observation
from tfp_core.sensing.stamps import NS_PER_S, to_ns


@dataclass(frozen=True)
class Episode:
    """Every usable reference frame of a bag as an observation, and the actions at their own rate.

    With N observations, M action samples and J joints in the config's order:
    """

    path: Path
    fingerprint: str  # of the content, so it survives moving or renaming the bag
    origin: str  # "simulated", "real" or "unknown"
    instruction: str
    stamps_ns: NDArray[np.int64]  # (N,), increasing
    images: Mapping[str, NDArray[np.uint8]]  # by camera name, (N, height, width, 3)
    states: NDArray[np.float32]  # (N, J)
    action_stamps_ns: NDArray[np.int64]  # (M,), increasing
    actions: NDArray[np.float32]  # (M, J)
    warnings: tuple[str, ...] = ()  # what was left out or assumed
    # Times between the first and the last action in which the arm moved without recorded commands.
    unlabelled_ns: tuple[tuple[int, int], ...] = ()
    actuation_delay_s: float | None = None  # as the driver reported it during the take
    take: TakeInfo | None = None
    advice: tuple[str, ...] = ()  # what looks wrong in its labels and pictures, and what mends it
    faults: tuple[str, ...] = ()  # why `tfp inspect` would say to redo it, whatever its holds
    camera_lags_s: Mapping[str, float] = field(default_factory=dict)  # behind the joints
    goal: Mapping[str, float] = field(default_factory=dict)  # the take's own, as annotated

    def __len__(self) -> int:
        return len(self.stamps_ns)

    @property
    def duration_s(self) -> float:
        return int(self.stamps_ns[-1] - self.stamps_ns[0]) / NS_PER_S

    @property
    def kind(self) -> Kind:
        return self.take.kind if self.take else "demonstration"

    def observation(self, index: int) -> Observation:
        images = {name: np.array(frames[index]) for name, frames in self.images.items()}
        return Observation(int(self.stamps_ns[index]), images, np.array(self.states[index]))

    def in_same_takeover(
        self, query_ns: NDArray[np.int64], command_ns: NDArray[np.int64]
    ) -> NDArray[np.bool_]:
        """Which commands may be learnt at which queries. The stamps broadcast against each other.

        In a correction, what led to a take-over is what went wrong, and what follows a hand-back is
        the policy's own. So both stamps must lie in one take-over. In any other take, all may.
        """
        takeovers = self.take.takeovers if self.take else ()
        earlier_ns = np.minimum(query_ns, command_ns)
        later_ns = np.maximum(query_ns, command_ns)
        allowed = np.full(earlier_ns.shape, not takeovers)
        for start_ns, end_ns in (takeover.span_ns for takeover in takeovers):
            allowed |= (earlier_ns >= start_ns) & (later_ns < end_ns)
        return allowed

    def lagged(self, lag_s: float) -> Episode:
        """With each action stamped when the arm got there, which is what a chunk's times mean."""
        if not (lag_ns := to_ns(lag_s)):
            return self
        return replace(
            self,
            action_stamps_ns=self.action_stamps_ns + lag_ns,
            unlabelled_ns=tuple((a + lag_ns, b + lag_ns) for a, b in self.unlabelled_ns),
        )

    def actions_at(
        self, stamps_ns: NDArray[np.int64]
    ) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
        """Interpolate actions at stamps of any shape S: (*S, J), and (*S,) which are labels.

        There is no label before the first action, after the last, or in `unlabelled_ns`.
        """
        start_ns = self.action_stamps_ns[0]
        known = (self.action_stamps_ns - start_ns).astype(np.float64)
        wanted = (stamps_ns - start_ns).astype(np.float64)
        # As np.interp would give each joint, with one search for them all.
        before = np.maximum(np.searchsorted(known, wanted, "right") - 1, 0)
        after = np.minimum(before + 1, len(known) - 1)
        first, second = (self.actions.take(at, axis=0).astype(np.float64) for at in (before, after))
        slopes = (second - first) / np.maximum(known[after] - known[before], 1)[..., None]
        actions = slopes * np.maximum(wanted - known[before], 0)[..., None] + first
        labelled = (wanted >= 0) & (wanted <= known[-1])
        for first_ns, last_ns in self.unlabelled_ns:
            labelled &= (stamps_ns <= first_ns) | (stamps_ns >= last_ns)
        return actions.astype(np.float32), labelled
